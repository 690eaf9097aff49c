#pragma once

#include "grid/scouts.hpp"

namespace driftback {

/// The wells beyond the reach of trial particles that hold a share of the mass in the long run, a row for
/// each. No tail gives them away, since the density falls to nothing on the way there. On a line, a slope
/// that goes down without end counts as one. `limits` are how far the box can reach.
Points hidden_wells(const Sde& sde, const std::vector<Walls>& limits, const std::vector<Reach>& reaches);

}  // namespace driftback
