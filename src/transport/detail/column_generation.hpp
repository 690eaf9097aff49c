#pragma once

#include "transport/detail/network.hpp"

namespace driftback::detail {

struct Solution {
    Plan plan;
    Potentials potentials;
    double lower = 0;  // proved bounds on the optimal cost
    double upper = 0;
    bool converged = false;
};

/// Solves the LP on the arcs of `plan`, prices every pair, adds the best, and repeats, until the relative gap
/// is below `tolerance`.
Solution generate_columns(const Communicator& comm, const Network& network, Plan plan,
                          const std::vector<double>& g, double tolerance);

}  // namespace driftback::detail
