#pragma once

#include "grid/grid.hpp"
#include "model/mixture.hpp"

namespace driftback {

/// The law's density on these cells. A mode that the cells resolve is sampled at their centres, and a
/// narrower one is shared between neighbouring cells; both keep its mass and its mean. What lies beyond a
/// wall is mirrored, wrapped, absorbed or truncated.
CellValues deposit(const Mixture& law, const Grid& grid, IdRange ids);

/// Whether some mode is narrower than the cells.
bool is_unresolved(const Mixture& law, const Grid& grid);

}  // namespace driftback
