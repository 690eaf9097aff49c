#pragma once

#include <functional>
#include <optional>

#include "core/points.hpp"
#include "measure/estimate.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// KL(p‖q) and KL(q‖p) in nats.
struct Divergences {
    Estimate pq;
    Estimate qp;
    Count points = 0;
    /// Against held-out rows even a perfect sampler scores above zero.
    std::optional<Estimate> floor_pq = {};
    std::optional<Estimate> floor_qp = {};

    static Divergences withheld(const std::string& reason) {
        return {Estimate::withheld(reason), Estimate::withheld(reason)};
    }
};

/// log p at each point of the two samples.
struct KnownDensity {
    std::vector<double> at_p;
    std::vector<double> at_q;
};

/// The most points of a sample that neighbours are searched among, or 0 if they cannot be trusted in this
/// dimension.
Count most_neighbour_points(int dimension);

/// From two samples in random order, which every rank holds. An estimate that does not exist, or that still
/// moves with the size of the samples, is withheld. With a known density, the samples have one size.
Divergences neighbour_divergences(const Communicator& comm, Points p, Points q,
                                  const std::optional<KnownDensity>& known,
                                  const std::function<void(double)>& progress);

/// Spreads each float32 over the interval that rounds to it, so that a dense sample has no ties.
void dither(Points& points, std::uint64_t seed);

}  // namespace driftback
