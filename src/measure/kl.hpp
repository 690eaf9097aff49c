#pragma once

#include <optional>

#include "measure/comparison.hpp"
#include "measure/estimate.hpp"

namespace driftback {

/// KL(p‖q) and KL(q‖p) in nats, where p is the data and q the ensemble.
struct Divergences {
    Estimate pq;
    Estimate qp;
    Count points = 0;
    /// Against held-out rows even a perfect sampler scores above zero.
    std::optional<Estimate> floor_pq = {};
    std::optional<Estimate> floor_qp = {};
};

/// Estimated from nearest neighbours. One that does not exist, or that still moves with the size of the
/// sample, is withheld.
Divergences kl_divergences(const Comparison& comparison);

}  // namespace driftback
