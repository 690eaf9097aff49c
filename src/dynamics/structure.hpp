#pragma once

#include <cmath>
#include <vector>

#include "model/sde.hpp"

namespace driftback {

/// A component with a bound at which its noise vanishes or its drift is singular. In a coordinate y ≥ 0, its
/// depth or a power of that, it is locally the square-root process
///     dy = (rate · y + inflow) dt + √(slope · y) dW.
struct Edge {
    int component = 0;
    bool two_sided = false;  // then y ≤ 1, and the same holds for 1 − y
    double least = 0;        // the y nearest to the bound at which ratios of coefficients are still accurate
    bool singular = false;   // whether the drift cannot be read at the bound itself
    Expr y = {};             // of the component
    Expr x = {};             // the component, with y in its place
    Expr rate = {};          // the same for all particles
    Expr inflow = {};
    Expr variance = {};    // of y, per unit of time
    Expr slope = {};       // variance / y
    Exprs direction = {};  // the unit vector of its noise among the Brownian motions

    struct End {
        double at;
        double dimension;  // 4 inflow / slope there, as for a Bessel process
    };
    std::vector<End> ends = {};  // where y is 0, and then where it is 1
};

/// A component beside edges, or its logarithm if that has simpler coefficients. Its noise is a multiple of
/// each edge's, and a rest that is independent of those.
struct Follower {
    int component = 0;
    bool geometric = false;
    Expr drift = {};
    Exprs loadings = {};   // on each edge's y
    Expr variance = {};    // of the rest, per unit of time
    Exprs direction = {};  // of the rest
    /// If no such split exists, this holds its noise for each Brownian motion.
    Exprs unsplit = {};
};

/// What schemes can use of an equation's form.
struct Structure {
    /// For `exact` and `exponential`: the A of `Sde::linear_step`, and the components that noise reaches.
    Points linear_part = {};
    std::vector<int> driven = {};
    /// For `qe`, and for `exact` if all components are geometric Brownian motions.
    std::vector<Edge> edges = {};
    std::vector<Follower> followers = {};
    /// For `baoab`: the components with no noise.
    std::vector<int> positions = {};
    /// The order to expect of any scheme if the noise jumps in x, or at a hard bound that is no edge.
    double roughest_order = HUGE_VAL;
    /// Whether steps may be far longer than a fast component's memory, which lowers the order too.
    bool stiff = false;
};

}  // namespace driftback
