#pragma once

#include "app/json.hpp"
#include "deck/problem.hpp"

namespace driftback {

// The objects of the summary that need no run.

Json data_summary(const Problem& problem);

/// A linear model's stationary law and its reverse matrix, in the units of the SDE.
Json linear_summary(const LinearSde& sde);

Json json_of(const Assessment& assessment);

}  // namespace driftback
