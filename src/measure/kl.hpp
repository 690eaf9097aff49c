#pragma once

#include "measure/comparison.hpp"
#include "measure/neighbours.hpp"

namespace driftback {

/// Between the data p and the ensemble q.
Divergences kl_divergences(const Comparison& comparison);

}  // namespace driftback
