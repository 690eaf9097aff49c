#pragma once

#include "formula/expr.hpp"
#include "grid/grid.hpp"

namespace driftback {

/// The weights of a formula on these cells, so that their sum against a density is its integral. They are its
/// values at the centres, except beside a jump or a kink, and in a lump.
CellValues cell_values(const Expr& formula, const Grid& grid, IdRange ids, double t);

}  // namespace driftback
