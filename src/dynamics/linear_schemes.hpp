#pragma once

// Schemes that solve a linear part of the equation exactly.

#include "dynamics/step.hpp"

namespace driftback {

/// The transition of a preset, or of dX = (A X + b) dt + B dW.
Exprs linear_transition(const Step& step);

/// Cox and Matthews's exponential Runge–Kutta scheme of order 2, with the exact noise of the linear part.
Exprs exponential_step(const Step& step);

/// Leimkuhler and Matthews's splitting for Langevin dynamics: half a kick, half a drift, the momenta's exact
/// Ornstein–Uhlenbeck step, half a drift and half a kick.
Exprs baoab_step(const Step& step);

}  // namespace driftback
