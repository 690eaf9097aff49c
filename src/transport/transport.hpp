#pragma once

#include <cmath>

#include "core/points.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// The r of W_r: moving a unit of mass from x to y costs |x − y|^r.
enum class Cost { distance = 1, squared_distance = 2 };

inline double cost_from_square(Cost cost, double square) {
    return cost == Cost::distance ? std::sqrt(square) : square;
}

/// W_r from W_r^r.
inline double distance_from_total(Cost cost, double total) {
    return cost == Cost::distance ? total : std::sqrt(total);
}

/// Proved bounds on W_r: the lower from a feasible dual, the upper from a feasible plan.
struct Certificate {
    double lower;
    double upper;

    double value() const { return (lower + upper) / 2; }
    double gap() const { return upper > 0 ? (upper - lower) / upper : 0; }
};

/// W_r between two clouds, whose weights are normalised, to a relative gap of 10⁻⁹ or to the limit of double
/// precision. Every rank of `comm` passes the same clouds and gets the same bits, whatever their number.
Certificate wasserstein(const Communicator& comm, const Cloud& p, const Cloud& q, Cost cost);

}  // namespace driftback
