#pragma once

// The Richardson estimate with a measured order. Level j compares runs with n·2^j and n·2^(j+1) steps on the
// same Brownian paths, and the bias of a run is the sum of the differences from its own level on.
//
// For an order p, each difference is 2^−p times the last, give or take a share. A Kalman filter follows them
// from coarse to fine: a difference that stands clear of its noise speaks for itself, and one that does not,
// as when paths part, is predicted from the coarser ones. Orders are weighed by how well they predict.

#include <span>
#include <vector>

#include "dynamics/schemes.hpp"

namespace driftback {

/// A quantity in the coarse run less that in the fine one.
struct Difference {
    double value;
    double error;
};

class Richardson {
public:
    /// At least one level. `among` many quantities some look odd by chance, so each needs more evidence for
    /// an order other than the expected one.
    Richardson(std::span<const Difference> levels, WeakOrder order, int among = 1);

    struct Bias {
        double size;        // the root mean square of what it may be
        double doubt;       // the part of that which more work could remove
        double difference;  // the size of this level's own
    };
    /// At any level from 0 on, whole or not.
    Bias at(double level) const;

    /// The first level, up to `last`, from which on the bias stays below `allowed`; or infinity.
    double level_for(double allowed, double last) const;

    /// False if the differences more likely than not stay as they are, or nearly.
    bool converging() const { return stalled_ < 0.5; }

private:
    struct Hypothesis {
        double ratio;  // 2^−p
        double slack;  // the share by which a difference may miss its prediction
        double weight;
        std::vector<Difference> filtered = {};

        double envelope(std::size_t level) const;
        Bias at(double level) const;
    };

    std::vector<Hypothesis> hypotheses_;
    double stalled_ = 0;
};

}  // namespace driftback
