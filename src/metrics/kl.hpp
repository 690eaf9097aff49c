#pragma once

#include "metrics/comparison.hpp"
#include "metrics/neighbours.hpp"

namespace driftback {

/// Between the data p and the ensemble q.
Divergences kl_divergences(const Comparison& comparison);

}  // namespace driftback
