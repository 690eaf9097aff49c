#pragma once

#include "measure/estimate.hpp"
#include "metrics/comparison.hpp"
#include "transport/transport.hpp"

namespace driftback {

/// W_r between the first `points` particles and as many draws of the data, after both are lumped into cells.
/// It comes with a bracket for the clouds themselves.
Distance lumped_wasserstein(const Comparison& comparison, Cost cost, Count points);

}  // namespace driftback
