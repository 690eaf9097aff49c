#pragma once

#include "transport/detail/network.hpp"

namespace driftback::detail {

struct Solution {
    Plan plan;
    Potentials potentials;
    double lower = 0;  // proved bounds on the optimal cost
    double upper = 0;
    Plan best_plan = {};  // what proves them
    std::vector<double> best_g = {};
    bool converged = false;
};

struct Goal {
    double tolerance;  // of the relative gap
    bool certified;    // or else the solver's own estimate of the gap will do, once the plan is sharp
    std::function<void(double)> progress;
};

/// Solves the LP on the arcs of `plan`, prices every pair, adds the best, and repeats, until the relative gap
/// meets the goal.
Solution generate_columns(const Communicator& comm, const Network& network, Plan plan,
                          const std::vector<double>& g, const Goal& goal);

}  // namespace driftback::detail
