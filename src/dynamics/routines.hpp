#pragma once

// Writes what happens to a particle as formulas. A particle is three fields: its position; its memory, which
// holds accumulators, the negative parts of truncated components, a chain's point, the carries of compensated
// sums, and its survival ratio at absorbing walls; and with such walls the step in which it left. That is 0
// while it is inside, and ½ if it never was.

#include "dynamics/dynamics.hpp"
#include "dynamics/engine.hpp"

namespace driftback {

/// A pilot runs one Brownian path twice: `coarse` on some times, and `fine` on those times `halved`.
enum class Coupling { none, coarse, fine };

/// The widths of the three fields.
std::array<int, 3> particle_widths(const Dynamics& dynamics);

/// Makes particles of drawn positions, which for a chain with `given_x0` are the x₀. It is one step with no
/// length.
Routine start_routine(const Dynamics& dynamics);

Routine step_routine(const Dynamics& dynamics, Coupling coupling);

/// Leaves the particle as it is, and fills the fourth field with the points at which a step evaluates
/// formulas: for each, the position, the accumulators and the time.
Routine site_routine(const Dynamics& dynamics, Coupling coupling);

/// Fills the fourth field with the position and then the observables.
Routine observe_routine(const Dynamics& dynamics);

}  // namespace driftback
