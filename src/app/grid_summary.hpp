#pragma once

#include "app/json.hpp"
#include "deck/problem.hpp"
#include "io/labelled.hpp"

namespace driftback {

/// The stage's object in the summary, from GridPass::figures on the deck's grid and on the coarser one.
Json grid_summary(const Problem& problem, const Grid& grid, const Json& fine, const Json& coarse);

/// From rows of GridPass::record.
Labelled grid_series(const Problem& problem, const Points& records);

}  // namespace driftback
