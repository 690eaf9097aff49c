#pragma once

#include "app/json.hpp"
#include "deck/problem.hpp"
#include "grid/refinement.hpp"
#include "io/labelled.hpp"

namespace driftback {

/// The stage's object in the summary.
Json grid_summary(const Problem& problem, const Grid& grid, const Refinement& refinement);

/// From rows of GridPass::record.
Labelled grid_series(const Problem& problem, const Points& records);

/// Why a run stops at which mass has gathered at a side of the box by time t.
std::string pile_up_message(const Problem& problem, const Grid& box, int axis, int high, double t);

}  // namespace driftback
