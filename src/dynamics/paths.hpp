#pragma once

#include <cstdint>
#include <vector>

#include "dynamics/dynamics.hpp"

namespace driftback {

/// An SDE with its start, for paths that no stage sees.
struct Process {
    const Mixture& start;
    const Sde& sde;
    const Domain& domain;
    std::uint64_t seed;
    Method method;
    int steps;  // no step is longer than T over this
};

/// `count` paths at each of the times, which rise. Sets with different numbers are independent of each other,
/// and of the stages' ensembles. Every rank computes all of them. The method `exact` needs times at equal
/// steps from 0.
std::vector<Points> sample_paths(const Process& process, int set, Count count,
                                 const std::vector<double>& times);

}  // namespace driftback
