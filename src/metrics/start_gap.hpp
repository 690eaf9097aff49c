#pragma once

#include <cstdint>

#include <optional>
#include "model/mixture.hpp"

namespace driftback {

/// How far p_T is from the prior that a reverse run starts from.
struct StartGap {
    double distance;  // roughly a lower bound on W₂, in standard deviations of the prior
    bool far;
};

/// Compares the exact moments, and slices of draws: standardised data have the prior's moments at every time.
StartGap start_gap(const Mixture& p_end, const Mixture& prior, std::uint64_t seed);

/// W₂ from above, by coupling the modes independently and each pair of them optimally. It is exact between
/// Gaussians.
double coupled_w2(const Mixture& p, const Mixture& q);

/// KL(p‖q) from above, by convexity, if q is a Gaussian and both have a density. It is exact if p is a
/// Gaussian too.
std::optional<double> convex_kl(const Mixture& p, const Mixture& q);

}  // namespace driftback
