#pragma once

#include "measure/comparison.hpp"
#include "measure/estimate.hpp"

namespace driftback {

/// The share of the ensemble that copies a row of the table, beyond what chance explains. `blur` is the
/// standard deviation that the sampler's last step leaves around a row.
Estimate copied_share(const Comparison& comparison, double blur);

}  // namespace driftback
