#pragma once

#include <algorithm>
#include <compare>
#include <vector>

#include "transport/transport.hpp"

namespace driftback::detail {

/// A pair that may carry mass: point i of p and point j of q.
struct Arc {
    int i;
    int j;

    auto operator<=>(const Arc&) const = default;
};

/// A transport problem whose weights are positive and sum to 1 on each side.
struct Network {
    Cloud p;
    Cloud q;
    Cost cost;

    int rows() const { return static_cast<int>(p.weights.size()); }
    int columns() const { return static_cast<int>(q.weights.size()); }
    /// The most that an arc can carry.
    double capacity(Arc arc) const { return std::min(p.weights[arc.i], q.weights[arc.j]); }
    double cost_of(Arc arc) const {
        return cost_from_square(cost, squared_distance(p.points[arc.i], q.points[arc.j], p.points.dimension));
    }
};

struct Plan {
    std::vector<Arc> arcs;  // sorted
    std::vector<double> flow;
};

/// The dual variables, feasible when f_i + g_j ≤ c_ij for every pair.
struct Potentials {
    std::vector<double> f;
    std::vector<double> g;
};

}  // namespace driftback::detail
