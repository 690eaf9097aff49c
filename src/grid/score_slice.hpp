#pragma once

#include "core/points.hpp"
#include "grid/grid.hpp"
#include "model/sde.hpp"

namespace driftback {

/// log a_ii and its derivative by x_i, for each axis; none unless the noise may jump with the state.
Exprs jumping_noise(const Sde& sde);

/// ∇log p at the centres of all cells, by central differences. Where p is too small to trust, log p falls
/// away from the trusted cells, so the score stays finite and points back to them. It falls faster by
/// `balance` (a row for each cell) where that points back too.
///
/// Where the noise jumps, so does log p, but not a p. The reverse drift leaves out the delta of ∇·a there, so
/// the score leaves out its own. `noise` has the values of `jumping_noise` at the cells, if there are any.
Points score_slice(const Grid& grid, std::vector<double> all_cells, const Points& balance,
                   const Points& noise = {});

}  // namespace driftback
