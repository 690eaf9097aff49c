#pragma once

#include "core/points.hpp"
#include "core/streams.hpp"

namespace driftback {

/// Spreads rounded numbers over the intervals that round to them, so that chance ties do not look like atoms.
/// It finds the step from the numbers, so it serves fixed decimals, significant digits and float32 alike. A
/// column stays as it is if rounding does not explain its ties, or if the step is over half of its deviation.
/// Returns false if over 1% of such a column are ties.
bool undo_rounding(Points& points, Stream stream);

}  // namespace driftback
