#pragma once

#include <array>
#include <functional>
#include <optional>

#include "core/points.hpp"
#include "measure/estimate.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// The error of a divergence comes from so many batches.
inline constexpr int kl_batches = 16;

/// KL(p‖q) and KL(q‖p) in nats.
struct Divergences {
    Estimate pq;
    Estimate qp;
    Count points = 0;
    /// Against held-out rows even a perfect sampler scores above zero.
    std::optional<Estimate> floor_pq = {};
    std::optional<Estimate> floor_qp = {};
    /// If there is a test, the errors by which either must stand above zero.
    std::optional<double> critical = {};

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
/// `errors_of_data` are those that come of p's law being known only roughly.
Divergences neighbour_divergences(const Communicator& comm, Points p, Points q,
                                  const std::optional<KnownDensity>& known,
                                  const std::function<void(double)>& progress,
                                  std::array<double, 2> errors_of_data = {});

/// Why there is no estimate from samples of this size, or nothing.
std::string why_no_neighbours(int dimension, Count points);

/// The same two estimates, with no error and no test of their bias.
std::array<double, 2> plain_divergences(const Communicator& comm, const Points& p, const Points& q);

}  // namespace driftback
