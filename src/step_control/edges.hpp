#pragma once

#include "core/field.hpp"
#include "dynamics/structure.hpp"
#include "step_control/typical.hpp"

namespace driftback {

struct Edges {
    std::vector<Edge> edges;
    bool irregular =
        false;  // whether there is also such a bound that `qe` cannot take, as if it comes and goes
};

/// The components with a bound at which their noise vanishes more slowly than the depth, or their drift is
/// singular. A drift that keeps particles away from its pole at zero makes a bound of its own, and noise that
/// grows faster than the component makes one at infinity.
Edges edges_of(const Sde& sde, const Domain& domain, const Typical& typical, Scalar precision);

/// All of the other components.
std::vector<Follower> followers_of(const Sde& sde, const Typical& typical, const std::vector<Edge>& edges);

}  // namespace driftback
