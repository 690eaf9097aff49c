#pragma once

#include "measure/estimate.hpp"
#include "metrics/comparison.hpp"

namespace driftback {

/// The energy distance √(2 E|X − Y| − E|X − X′| − E|Y − Y′|) between the laws of two sets of rows (Székely
/// and Rizzo 2013).
double energy_between(const Points& x, const Points& y);

Distance energy_distance(const Comparison& comparison);

}  // namespace driftback
