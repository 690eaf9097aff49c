#pragma once

#include "core/points.hpp"
#include "grid/grid.hpp"

namespace driftback {

/// ∇log p at the centres of all cells, by central differences. Where p is too small to trust, log p falls
/// away from the trusted cells, so the score stays finite and points back to them. It falls faster by
/// `balance` (a row for each cell) where that points back too.
Points score_slice(const Grid& grid, std::vector<double> all_cells, const Points& balance);

}  // namespace driftback
