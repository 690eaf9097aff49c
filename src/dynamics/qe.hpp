#pragma once

#include <optional>

#include "dynamics/step.hpp"

namespace driftback {

/// Andersen's (2008) quadratic-exponential scheme, for any equation with edges. Each edge is drawn from a law
/// on its own side of the bound that has the right mean and variance. The other components take their
/// correlated noise from that draw, and their drift from the trapezoidal rule.
Exprs qe_step(const Step& step);

/// If this wall is at an edge, the chance that a step which ends inside, at `end`, has touched it.
std::optional<Expr> touched_edge(const Step& step, const Exprs& end, int component, double wall);

}  // namespace driftback
