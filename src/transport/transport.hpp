#pragma once

#include <cmath>
#include <functional>
#include <vector>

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

struct TransportOptions {
    /// The relative gap in W_r^r at which to stop, unless double precision stops it sooner.
    double tolerance = 1e-9;
    bool with_plan = false;
    /// Called on all ranks together, with roughly the share of the work that is done.
    std::function<void(double)> progress = [](double) {};
};

/// Mass that goes from a point of p to one of q.
struct Move {
    Count from;
    Count to;
    double mass;
};

struct Transport {
    Certificate certificate;
    // On request, the plan and the potentials that prove it. Every point has f_i + g_j ≤ c_ij. For W₁, f and
    // −g are one function, which is 1-Lipschitz.
    std::vector<Move> plan = {};
    std::vector<double> f = {};
    std::vector<double> g = {};
};

/// W_r between two clouds, whose weights are normalised. It throws if the gap cannot be closed. Every rank of
/// `comm` passes the same clouds and gets the same bits, whatever their number.
Transport solve_transport(const Communicator& comm, const Cloud& p, const Cloud& q, Cost cost,
                          const TransportOptions& options = {});

inline Certificate wasserstein(const Communicator& comm, const Cloud& p, const Cloud& q, Cost cost) {
    return solve_transport(comm, p, q, cost).certificate;
}

}  // namespace driftback
