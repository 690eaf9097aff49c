#pragma once

#include "transport/detail/network.hpp"

namespace driftback::detail {

/// An arc that carries less than this share of its capacity is faint.
constexpr double faint_share = 0.01;

/// Whether an interior plan has picked its pairs: it has under twice the arcs of a vertex, with the faint
/// ones counted in part.
bool is_sharp(const Network& network, const Plan& plan);

/// Moves flow around the cycles of the arcs that carry less than `share` of their capacity, until these
/// form a forest. Every point sends or gets the mass that it did, and the cost does not rise.
Plan thinned(const Network& network, Plan plan, double share);

}  // namespace driftback::detail
