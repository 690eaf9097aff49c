#pragma once

#include "grid/landmarks.hpp"
#include "grid/scouts.hpp"

namespace driftback {

/// Cells that are fine at singular walls, breaks and narrow data, and coarse in long tails. They are equal if
/// the axis has none of those. With no `reach`, the mass is taken to fill the box.
Grading grading_for(const GridProblem& problem, int index, const GridAxis& axis, Landmarks& landmarks,
                    const std::optional<Reach>& reach);

}  // namespace driftback
