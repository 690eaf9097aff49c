#pragma once

// Faults of time stepping that two coupled runs share, and that their difference therefore cannot show.

#include <optional>
#include <vector>

#include "dynamics/dynamics.hpp"
#include "step_control/typical.hpp"

namespace driftback {

/// The thinnest feature of the drift along a component that matters: a barrier, or a pulse.
struct Barrier {
    double steps = 0;  // the fewest that feel it
    int component = 0;
    double at = 0;
    bool pole = false;  // whether the drift has one among the particles, which lowers the order
};

/// Within these ranges of the components, on lines through the typical centre.
Barrier thinnest_barrier(const Dynamics& dynamics, const Typical& typical,
                         const std::vector<Interval>& ranges);

/// A step blurs the law within its own reach of an edge. These are the fewest steps whose reach is less than
/// the depth of any threshold that an observable has there.
double steps_for_thresholds(const Dynamics& dynamics, const Typical& typical);

/// Where an entry of G jumps along a component that its own Brownian motion drives.
struct NoiseJump {
    int component;
    double at;
};

std::optional<NoiseJump> noise_jump(const Sde& sde, const Typical& typical);

/// The components and integrals whose increments float32 could round away, with so many steps. Noise that is
/// well above the rounding makes the rounding unbiased.
std::vector<int> needing_compensation(const Typical& typical, const Observables& observables, double t_end,
                                      int steps);

}  // namespace driftback
