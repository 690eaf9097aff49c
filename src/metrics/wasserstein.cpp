#include "metrics/wasserstein.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "metrics/sorting.hpp"
#include "metrics/trials.hpp"
#include "metrics/whole_ensemble.hpp"

namespace driftback {
namespace {

constexpr Count fewest_particles = 16;

Sizes samples_of(const Comparison& comparison, Count points) {
    const Count rows =
        comparison.against(Reference::Kind::file) ? comparison.reference.rows() : comparison.particles();
    const Count p = std::min(points, rows);
    const Count q = std::min(points, comparison.particles());
    return {p, q,
            static_cast<int>(std::min<Count>({rows / p, comparison.particles() / q, comparison.repeats}))};
}

/// With `points` of the whole ensemble, every particle is used once, in as few parts as memory allows.
Distance on_a_line(const Comparison& comparison, Cost cost, Count points) {
    const Sizes sizes = points >= comparison.particles()
                            ? batches_of(comparison, std::min(points, max_sorted_points), 1 << 20)
                            : samples_of(comparison, std::min(points, max_sorted_points));
    Distance distance = distances_from(
        comparison,
        {sizes,
         [&](Trial& trial) { return std::vector{line_distance(trial.p.values, trial.q.values, cost)}; },
         25.0 * static_cast<double>(sizes.p + sizes.q)})[0];
    distance.gap = 0;
    return distance;
}

}  // namespace

Count default_points(Count particles, int dimension, int repeats, bool within_modes) {
    if (dimension == 1) return particles;
    return std::clamp<Count>(particles / repeats, std::min<Count>(particles, 256),
                             within_modes ? 1024 : 2048);
}

Distance sampled_wasserstein(const Comparison& comparison, Cost cost, Count points) {
    const auto varying =
        std::ranges::count_if(comparison.units.scale, [](double scale) { return scale != 0; });
    if (varying >= unresolvable_dimension) {
        return Distance::withheld(
            fmt::format("in {} dimensions a distance between samples is nearly all floor, and can rank a "
                        "worse sampler higher",
                        varying));
    }
    if (comparison.particles() < fewest_particles)
        return Distance::withheld(fmt::format("it takes at least {} particles", fewest_particles));
    if (comparison.dimension() == 1) return on_a_line(comparison, cost, points);
    const Sizes sizes = samples_of(comparison, points);
    if (sizes.q > most_exact_points) return lumped_wasserstein(comparison, cost, sizes.q);

    double gap = 0;
    const auto solve = [&](Trial& trial) {
        const Certificate certificate = wasserstein(trial.group, equally_weighted(std::move(trial.p)),
                                                    equally_weighted(std::move(trial.q)), cost);
        gap = std::max(gap, certificate.gap());
        return std::vector{certificate.value()};
    };
    Distance distance = distances_from(
        comparison,
        {.sizes = sizes, .statistic = solve, .cost = INFINITY, .decides = false, .collective = true})[0];
    distance.gap = comparison.comm.reduced(gap, MPI_MAX);
    return distance;
}

}  // namespace driftback
