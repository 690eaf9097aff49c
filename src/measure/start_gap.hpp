#pragma once

#include <cstdint>

#include "model/mixture.hpp"

namespace driftback {

/// How far p_T is from the prior that a reverse run starts from.
struct StartGap {
    double distance;  // roughly a lower bound on W₂, in standard deviations of the prior
    bool far;
};

/// Compares the exact moments, and slices of draws: standardised data have the prior's moments at every time.
StartGap start_gap(const Mixture& p_end, const Mixture& prior, std::uint64_t seed);

}  // namespace driftback
