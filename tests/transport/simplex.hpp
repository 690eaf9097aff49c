#pragma once

#include "transport/transport.hpp"

namespace driftback::test {

double largest_cost(const Cloud& p, const Cloud& q, Cost cost);

/// W_r from LEMON's network simplex. The weights must be whole numbers whose two totals have a product below
/// 2⁶².
double simplex_distance(const Cloud& p, const Cloud& q, Cost cost);

}  // namespace driftback::test
