#pragma once

#include "measure/comparison.hpp"
#include "measure/estimate.hpp"
#include "transport/transport.hpp"

namespace driftback {

/// From this dimension up, a distance between samples is nearly all floor, and ranks samplers backwards.
inline constexpr int unresolvable_dimension = 8;

/// The most numbers in a sample on a line that one rank sorts.
inline constexpr Count max_sorted_points = 1 << 23;

/// Above one dimension, larger samples are lumped into cells.
inline constexpr Count most_exact_points = 1 << 18;

/// The sample size that the measure uses unless told otherwise: the whole ensemble on a line.
Count default_points(Count particles, int dimension, int repeats);

/// W_r between `points` particles and as many draws of the data.
Distance sampled_wasserstein(const Comparison& comparison, Cost cost, Count points);

/// The root mean square over random directions of W₂ between the projections.
Distance sliced_wasserstein(const Comparison& comparison);

/// The same between two samples of one size, with directions chosen by `seed` and `index`.
double sliced_distance(const Points& a, const Points& b, std::uint64_t seed, int index);

}  // namespace driftback
