#pragma once

#include "transport/detail/network.hpp"

namespace driftback::detail {

/// Σ p f + Σ q g, a lower bound on the optimal cost if the potentials are feasible.
double dual_value(const Network& network, const std::vector<double>& f, const std::vector<double>& g);

/// The cost of `plan` after rounding it onto the marginals: an upper bound on the optimal cost. Rows and
/// columns that carry too much are scaled down, and the mass left over is matched in the order of the points.
/// So for sorted points on a line, an empty plan gives the optimum.
double rounded_cost(const Network& network, Plan plan);

/// Restores the marginals of a nearly feasible plan by changing only the flows on its heaviest spanning
/// forest. On the support of an optimum this removes the last of an interior point's error.
Plan repaired(const Network& network, Plan plan);

}  // namespace driftback::detail
