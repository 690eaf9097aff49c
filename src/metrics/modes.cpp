#include "metrics/modes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/backend.hpp"
#include "measure/algebra.hpp"
#include "metrics/gelbrich.hpp"
#include "metrics/significance.hpp"
#include "metrics/sorting.hpp"
#include "metrics/trials.hpp"
#include "model/density.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

/// A mode with no spread gets a little, so that a particle belongs to the nearest.
Density density_of(const Mixture& law) {
    return Density(law.has_density() ? law
                                     : law.noised(1, 1e-12 * std::ranges::max(law.variance()) + 1e-200));
}

/// The root of the likelihood-ratio statistic, which is nearly a standard normal even for a rare mode.
double binomial_score(double count, double total, double share) {
    const auto term = [](double found, double expected) {
        return found > 0 ? found * std::log(found / expected) : 0;
    };
    return std::sqrt(2 *
                     std::max(0.0, term(count, total * share) + term(total - count, total * (1 - share))));
}

std::vector<double> radii_of(const Points& points) {
    std::vector<double> radii(points.size());
    const std::vector<double> origin(points.dimension);
    for (Count i = 0; i < std::ssize(radii); ++i)
        radii[i] = std::sqrt(squared_distance(points[i], origin.data(), points.dimension));
    return radii;
}

/// From a mode's particles, and as many standard normals.
double distance_within(const Mixture& mode, Points x, Points normals, const Units& units) {
    const int d = x.dimension;
    Units shape{std::vector<double>(d), mode.variances.values};
    for (double& scale : shape.scale) scale = std::sqrt(scale);
    shape.to_user(normals);
    if (mode.rotated()) normals = scalar_products(normals, transposed(mode.axes));
    Points mean = mode.means;
    for (Points* points : {&x, &normals, &mean}) units.to_user(*points);

    // W₂² is the square of the means' distance, and W₂² between the centred laws.
    const double shift = std::sqrt(squared_distance(subtract_mean(x).data(), mean[0], d));
    subtract_mean(normals);
    std::vector<double> radii = radii_of(x);
    std::vector<double> true_radii = radii_of(normals);
    double best = line_distance(radii, true_radii);
    best = std::max(best, length_of(mode.rotated() ? column_distances(scalar_products(x, mode.axes),
                                                                      scalar_products(normals, mode.axes))
                                                   : column_distances(x, normals)));
    if (d > 1 && d <= 32 && x.size() >= 16 * Count{d})
        best = std::max(best, Gelbrich(moments_of(normals))(moments_of(x)));
    return std::hypot(shift, best);
}

}  // namespace

ModeShares mode_shares(const Comparison& comparison) {
    const Mixture& law = *comparison.reference.mixture();
    const Density density = density_of(law);
    const Count points =
        std::min(comparison.particles(), std::max<Count>(1 << 17, std::llround(4e9 / density.cost())));
    std::vector<Count> counts(law.modes());
    comparison.comm.together([&] {
        for_pieces(
            comparison.position.owned().overlap({0, points}), piece_rows(law.dimension()), [&](IdRange ids) {
                for (const Count mode : density.modes(comparison.position.points(ids),
                                                      {comparison.seed, Purpose::posterior_modes}, ids.first))
                    ++counts[mode];
            });
    });
    comparison.comm.reduce(std::span(counts), MPI_SUM);

    const auto n = static_cast<double>(points);
    const double critical =
        normal_critical_value(comparison.false_alarms / 2 / static_cast<double>(law.modes()));
    ModeShares shares{law.weights, {}, points};
    std::vector<double> scores;
    for (Count k = 0; k < law.modes(); ++k) {
        const auto count = static_cast<double>(counts[k]);
        const double share = std::clamp(count, 0.5, n - 0.5) / n;
        shares.found.push_back({count / n, std::sqrt(share * (1 - share) / n), {}});
        scores.push_back(binomial_score(count, n, law.weights[k]));
        if (scores.back() > critical) shares.off.push_back(k);
    }
    std::ranges::stable_sort(shares.off, std::greater(), [&](Count k) { return scores[k]; });
    shares.strength = std::ranges::max(scores) / critical;
    const double heaviest = std::ranges::max(law.weights);
    shares.resolution = critical * std::sqrt(heaviest * (1 - heaviest) / n);
    return shares;
}

Distance wasserstein_within_modes(const Comparison& comparison) {
    const Mixture& law = *comparison.reference.mixture();
    const int d = law.dimension();
    const Density density = density_of(law);
    const auto statistic = [&](Trial& trial) {
        const std::vector<Count> modes =
            density.modes(trial.q, {comparison.seed, Purpose::posterior_modes}, Count{trial.index + 1} << 44);
        std::vector<std::vector<Count>> members(law.modes());
        for (Count i = 0; i < std::ssize(modes); ++i) members[modes[i]].push_back(i);
        std::vector<double> distances;
        for (Count k = 0; k < law.modes(); ++k) {
            if (members[k].empty()) continue;
            const double share = static_cast<double>(members[k].size()) / static_cast<double>(modes.size());
            distances.push_back(std::sqrt(share) * distance_within(law.mode(k), rows_of(trial.q, members[k]),
                                                                   rows_of(trial.p, members[k]),
                                                                   comparison.units));
        }
        return std::vector{length_of(distances)};
    };
    const Count wanted = std::clamp<Count>(2048 * law.modes(), 16384, 65536);
    const Count points = std::min(wanted, std::max<Count>(512, (1 << 19) / d));
    const Sizes sizes =
        batches_of(comparison, points, static_cast<int>(std::clamp<Count>((1 << 21) / (points * d), 2, 32)));
    const Mixture normal = centred_gaussian(d);
    return distances_from(comparison,
                          {.sizes = sizes,
                           .statistic = statistic,
                           .cost = static_cast<double>(sizes.q) * (density.cost() + 40.0 * (d + 1)),
                           // Between a few points a distance favours too little spread.
                           .decides = sizes.q >= 32 * law.modes(),
                           .raw = true,
                           .partner = [&](int trial, Count size) {
                               return draw(normal, {comparison.seed, Purpose::measure_data},
                                           {trial * sizes.q, size});
                           }})[0];
}

}  // namespace driftback
