#pragma once

// Measures of the scatter alone, which have no units. Among few rows the chance shift of the mean makes up
// most of a distance's floor, and hides faults that these see.

#include "measure/estimate.hpp"
#include "metrics/comparison.hpp"

namespace driftback {

/// 2 |a − b| / (a + b) for the mean absolute deviations a and b of the column that stands out most.
Distance column_spread(const Comparison& comparison);

/// The root mean square difference between the correlations of each pair of columns.
Distance correlation_distance(const Comparison& comparison);

}  // namespace driftback
