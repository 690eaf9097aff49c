#pragma once

#include "measure/estimate.hpp"
#include "metrics/comparison.hpp"

namespace driftback {

/// The nearest-neighbour test of Schilling (1986) and Henze (1988). Pool both sides, and take for each side
/// the share of its points' 5 nearest neighbours that are its own, beyond what chance gives, if any. This is
/// the root mean square of the two. It sees fine structure and the spread in many dimensions, and a few far
/// rows cannot blind it.
Distance own_neighbours(const Comparison& comparison);

}  // namespace driftback
