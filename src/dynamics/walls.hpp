#pragma once

#include "core/points.hpp"
#include "dynamics/step.hpp"

namespace driftback {

/// The point wrapped or mirrored into the box. Absorbing walls mirror it too, if `all`.
Exprs folded(const Domain& domain, Exprs x, bool all);

/// Where a step that would end at `y` ends with reflecting and periodic walls. A wall pushes back along a ·
/// n, which is what makes the flux of probability through it zero when the noise is correlated.
Exprs turned_back(const Domain& domain, const Step& step, Exprs y);

struct Crossing {
    Expr stayed;  // the probability of having touched no absorbing wall
    Exprs exit;   // the end of the step, put on the wall that it most likely touched
};

/// For a Brownian bridge from the start of the step to `y`, with the noise frozen at the start; or at an
/// edge, for a Bessel bridge.
Crossing crossing_of(const Domain& domain, const Step& step, const Exprs& y);

/// 1 if the point is strictly inside every absorbing wall, and otherwise 0.
Expr is_inside(const Domain& domain, const Exprs& x);

/// Leaves points where a run's start leaves them: mirrored or wrapped into the box, and not below zero.
void confine(const Confinement& walls, Points& points);

}  // namespace driftback
