#pragma once

#include "grid/grid.hpp"
#include "metrics/neighbours.hpp"

namespace driftback {

/// KL between a density p on all cells of a grid and the law q of a sample, after both are lumped into bins
/// that each expect a few hundred points. Lumping can only lower it. The bias of counting is taken off.
Divergences binned_kl(const Grid& grid, const std::vector<double>& all_cells, const Points& sample);

}  // namespace driftback
