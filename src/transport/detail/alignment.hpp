#pragma once

#include <optional>

#include "transport/detail/column_generation.hpp"

namespace driftback::detail {

/// With u = A (x − μ_p) and v = A⁻ᵀ (y − μ_q), the costs |x − y|² and |u − v|² differ by a function of x and
/// one of y, so they have the same optimal plans. This gives the problem in which A makes the covariances
/// equal. Clouds that lie far apart or on unlike scales otherwise take a hundred times as long. There is none
/// if it would change little.
std::optional<Network> aligned(const Network& network);

/// Turns the certificate of the aligned problem into that of the given one. Every plan's cost changes by the
/// same amount, so the gap carries over. The costs of `solved` are 2^`exponent` times too small.
void restore(const Network& given, const Network& solved, int exponent, Solution& solution);

}  // namespace driftback::detail
