#pragma once

#include "measure/estimate.hpp"
#include "metrics/comparison.hpp"
#include "transport/transport.hpp"

namespace driftback {

/// From this dimension up, a distance between samples is nearly all floor, and ranks samplers backwards.
inline constexpr int unresolvable_dimension = 8;

/// The most numbers in a sample on a line that one rank sorts.
inline constexpr Count max_sorted_points = 1 << 23;

/// Above one dimension, larger samples are lumped into cells.
inline constexpr Count most_exact_points = 1 << 18;

/// The sample size that the measure uses unless told otherwise: the whole ensemble on a line. It is smaller
/// beside W₂ within modes, since its floor is then the chance count of points in each mode.
Count default_points(Count particles, int dimension, int repeats, bool within_modes = false);

/// W_r between `points` particles and as many points of the data. It decides only on a line: elsewhere a
/// sample with too little spread can score below the floor.
Distance sampled_wasserstein(const Comparison& comparison, Cost cost, Count points);

}  // namespace driftback
