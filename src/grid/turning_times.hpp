#pragma once

#include <vector>

#include "formula/expr.hpp"

namespace driftback {

/// The rising times at which a coefficient near `x`, or a part of one that depends on time alone, turns back,
/// and those just before and after a jump. Steps that end at each of them cannot pass over a pulse, which
/// their own error estimate would not see.
std::vector<double> turning_times(const Exprs& coefficients, double t_end, std::vector<double> x);

}  // namespace driftback
