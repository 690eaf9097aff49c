#include "measure/wasserstein.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/backend.hpp"
#include "measure/algebra.hpp"
#include "measure/whole_ensemble.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

constexpr int directions = 32;
constexpr Count fewest_particles = 16;
const char* const too_few = "it takes at least 16 particles";

/// Σ |a − b|^r / n in sorted order, which is optimal on a line. Long double keeps the squares in range.
double sorted_distance(std::span<const double> a, std::span<const double> b, Cost cost) {
    long double sum = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
        const long double step = std::abs(a[i] - b[i]);
        sum += cost == Cost::distance ? step : step * step;
    }
    sum /= static_cast<long double>(a.size());
    return static_cast<double>(cost == Cost::distance ? sum : std::sqrt(sum));
}

double line_distance(std::span<double> a, std::span<double> b, Cost cost) {
    for_each_threaded("sort", 2, [&](Count side) { std::ranges::sort(side == 0 ? a : b); });
    return sorted_distance(a, b, cost);
}

/// The mean over trials. Those that reuse particles are not independent, and the error allows for it.
Distance summarise(const Comparison& comparison, const Trials& trials, Count points) {
    const std::vector<double> measured = trials.measured.columns(0, 1);
    const std::vector<double> floors = trials.floor.columns(0, 1);
    Distance distance{mean_of(measured), mean_of(floors), points, {}};
    const Count disjoint = comparison.particles() / points;
    if (disjoint < comparison.repeats) {
        const double unseen = std::max(deviation_of(measured), deviation_of(floors)) *
                              std::sqrt(1 / static_cast<double>(disjoint) - 1.0 / comparison.repeats);
        distance.estimate.error = std::hypot(distance.estimate.error, unseen);
    }
    return distance;
}

/// Every particle is used once, in as few equal parts as memory allows. The error comes from batches within
/// the parts, since the spread of a distance on a line falls like 1/√n.
Distance whole_line(const Comparison& comparison, Cost cost) {
    const auto parts = static_cast<int>(ceil_div(comparison.particles(), max_sorted_points));
    const Count points = comparison.particles() / parts;
    const int batches = static_cast<int>(std::min<Count>(32, points / 2));
    const Trials trials =
        run_trials(comparison, {points, parts, comparison.repeats, 1 + batches}, [&](Trial& trial) {
            Points data = comparison.draw_reference(trial.ids);
            std::vector<double> row(1 + batches);
            for (int b = 0; b < batches && !trial.is_floor; ++b) {
                const IdRange batch = even_part(points, b, batches);
                row[1 + b] = line_distance({trial.sample[batch.first], trial.sample[batch.end()]},
                                           {data[batch.first], data[batch.end()]}, cost);
            }
            row[0] = line_distance(trial.sample.values, data.values, cost);
            return row;
        });
    std::vector<double> batch_values;
    double sum = 0;
    for (int part = 0; part < parts; ++part) {
        sum += trials.measured[part][0];
        batch_values.insert(batch_values.end(), trials.measured[part] + 1, trials.measured[part + 1]);
    }
    // Between separated modes the spread falls more slowly, and then the floor's own spread is the guide.
    const std::vector<double> floors = trials.floor.columns(0, 1);
    const double error = std::max(mean_of(batch_values).error, deviation_of(floors) / std::sqrt(parts));
    return {{sum / parts, error, {}}, mean_of(floors), points, 0.0};
}

}  // namespace

Count default_points(Count particles, int dimension, int repeats) {
    if (dimension == 1) return particles;
    return std::clamp<Count>(particles / repeats, std::min<Count>(particles, 256), 2048);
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
    if (comparison.particles() < fewest_particles) return Distance::withheld(too_few);
    if (comparison.dimension() == 1 && points >= comparison.particles()) return whole_line(comparison, cost);

    points = std::min(points, comparison.particles());
    if (comparison.dimension() > 1 && points > most_exact_points)
        return lumped_wasserstein(comparison, cost, points);
    points = std::min(points, max_sorted_points);
    const int repeats = comparison.repeats;
    const Trials trials = run_trials(comparison, {points, repeats, repeats, 2}, [&](Trial& trial) {
        Points data = comparison.draw_reference(trial.ids);
        if (data.dimension == 1)
            return std::vector{line_distance(trial.sample.values, data.values, cost), 0.0};
        const Certificate certificate = wasserstein(trial.group, equally_weighted(std::move(data)),
                                                    equally_weighted(std::move(trial.sample)), cost);
        return std::vector{certificate.value(), certificate.gap()};
    });
    Distance distance = summarise(comparison, trials, points);
    distance.gap = std::max(std::ranges::max(trials.measured.columns(1, 1)),
                            std::ranges::max(trials.floor.columns(1, 1)));
    return distance;
}

double sliced_distance(const Points& a, const Points& b, std::uint64_t seed, int index) {
    const int d = a.dimension;
    const int count = d == 1 ? 1 : directions;
    Points units = draw(centred_gaussian(d), {seed, Purpose::directions}, {Count{index} * count, count});
    const std::vector<double> origin(d);
    for (int k = 0; k < count; ++k) {
        const double length = std::sqrt(squared_distance(units[k], origin.data(), d));
        for (int c = 0; c < d; ++c) units[k][c] /= length;
    }
    const Points along_a = scalar_products(a, units);
    const Points along_b = scalar_products(b, units);
    std::vector<double> distances(count);
    for_each_threaded("slices", count, [&](Count k) {
        std::vector<double> x = along_a.columns(static_cast<int>(k), 1);
        std::vector<double> y = along_b.columns(static_cast<int>(k), 1);
        std::ranges::sort(x);
        std::ranges::sort(y);
        distances[k] = sorted_distance(x, y, Cost::squared_distance);
    });
    return sorted_distance(distances, std::vector<double>(count), Cost::squared_distance);
}

Distance sliced_wasserstein(const Comparison& comparison) {
    const Count particles = comparison.particles();
    if (particles < fewest_particles) return Distance::withheld(too_few);
    const int repeats = comparison.repeats;
    const Count points = std::clamp<Count>(particles / repeats, std::min<Count>(particles, 256),
                                           std::min(16384, (1 << 22) / comparison.dimension()));
    const Trials trials = run_trials(comparison, {points, repeats, repeats}, [&](Trial& trial) {
        return std::vector{sliced_distance(trial.sample, comparison.draw_reference(trial.ids),
                                           comparison.seed, trial.index)};
    });
    return summarise(comparison, trials, points);
}

}  // namespace driftback
