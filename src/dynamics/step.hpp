#pragma once

#include <functional>
#include <vector>

#include "dynamics/dynamics.hpp"

namespace driftback {

/// A point at which a scheme evaluates the SDE.
struct Site {
    Exprs x;
    Expr t;

    Exprs operator()(std::span<const Expr> exprs) const;
    std::vector<Column> operator()(const std::vector<Column>& noise) const;
};

/// One step, as formulas: what a scheme is given.
struct Step {
    const Dynamics& dynamics;
    const Sde& sde;  // its own
    Exprs x;
    Site start;  // x as formulas see it
    Expr next_time;
    Expr h;       // positive
    Exprs z;      // the Brownian increments over √h
    Exprs extra;  // as many further normals
    /// In a pilot's coarse run, the `z` of the fine run's two steps.
    std::vector<Exprs> halves;
    /// The site for a trial point, at this share of the step. It keeps the point inside walls.
    std::function<Site(const Exprs& point, double share)> site;

    /// x + weight · v
    Exprs moved(const Expr& weight, const Exprs& v) const;
    /// G ΔW
    Exprs kick(const std::vector<Column>& noise) const;
};

/// ∫ exp(rate · s) ds over a step of length h.
Expr exponential_integral(const Expr& rate, const Expr& h);

/// a + weight · b
Exprs plus(Exprs a, const Expr& weight, const Exprs& b);

}  // namespace driftback
