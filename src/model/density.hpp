#pragma once

#include <vector>

#include "model/mixture.hpp"

namespace driftback {

/// At each point, on the host. The law must have a density.
std::vector<double> log_density(const Mixture& law, const Points& points);

}  // namespace driftback
