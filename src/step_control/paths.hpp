#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "dynamics/dynamics.hpp"
#include "model/mixture.hpp"

namespace driftback {

/// An SDE with its start, for paths that no stage sees.
struct Process {
    const Mixture& start;
    const Sde& sde;
    const Domain& domain;
    std::uint64_t seed;
    std::optional<Method> method;  // or else the best for the equation
    int least_steps;               // a pilot takes more if the equation needs them
};

/// `count` paths at each of the times, which rise. Sets with different numbers are independent of each other,
/// and of the stages' ensembles. Every rank computes all of them. Throws a RunError if no steps within reach
/// follow the equation.
std::vector<Points> sample_paths(const Process& process, int set, Count count,
                                 const std::vector<double>& times);

}  // namespace driftback
