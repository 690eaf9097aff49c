#pragma once

#include "transport/detail/network.hpp"

namespace driftback::detail {

/// Σ p f + Σ q g, a lower bound on the optimal cost if the potentials are feasible.
double dual_value(const Network& network, const std::vector<double>& f, const std::vector<double>& g);

/// The plan rounded onto the marginals, so that its cost is an upper bound on the optimal one. Rows and
/// columns that carry too much are scaled down, and the mass left over is matched in the order of the points,
/// by arcs that come last. So for sorted points on a line, an empty plan gives the optimum.
Plan rounded(const Network& network, Plan plan);

double cost_of(const Network& network, const Plan& plan);

/// Restores the marginals of a nearly feasible plan by changing only the flows on its heaviest spanning
/// forest. On the support of an optimum this removes the last of an interior point's error.
Plan repaired(const Network& network, Plan plan);

}  // namespace driftback::detail
