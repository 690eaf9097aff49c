#pragma once

#include "core/field.hpp"
#include "dynamics/structure.hpp"
#include "step_control/typical.hpp"

namespace driftback {

/// The components with a bound at which their noise vanishes more slowly than the depth, or their drift is
/// singular. A drift that keeps particles away from its pole at zero makes a bound of its own, and noise that
/// grows faster than the component makes one at infinity.
std::vector<Edge> edges_of(const Sde& sde, const Domain& domain, const Typical& typical, Scalar precision);

/// All of the other components.
std::vector<Follower> followers_of(const Sde& sde, const Typical& typical, const std::vector<Edge>& edges);

}  // namespace driftback
