#pragma once

// Distances between projections on lines. They cost a sort for each line, and their floors fall like 1/√n in
// any dimension.

#include "measure/estimate.hpp"
#include "metrics/comparison.hpp"

namespace driftback {

/// The root mean square over random directions of W₂ between the projections.
Distance sliced_wasserstein(const Comparison& comparison);

/// The same between two samples, with directions chosen by `seed` and `index`.
double sliced_distance(const Points& a, const Points& b, std::uint64_t seed, int index, int directions = 32);

/// The root of the sum of W₂² along the data's principal axes: a lower bound on W₂.
Distance marginal_wasserstein(const Comparison& comparison);

/// W₁ in the column that stands out most, in standard deviations of that column of the data.
Distance column_wasserstein(const Comparison& comparison);

/// W₂ between the laws of log p under the data and under the sample. The data must be a mixture.
Distance log_density_wasserstein(const Comparison& comparison);

}  // namespace driftback
