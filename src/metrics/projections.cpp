#include "metrics/projections.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>

#include "measure/algebra.hpp"
#include "metrics/sorting.hpp"
#include "metrics/trials.hpp"
#include "model/density.hpp"

namespace driftback {
namespace {

/// The nanoseconds that it takes to draw a number, or to sort one.
constexpr double number_cost = 10;

Sizes projected_sizes(const Comparison& comparison, int most_batches = 16) {
    const int d = comparison.dimension();
    const Count points = std::clamp((1 << 18) / d, std::min(2048, (1 << 21) / d), 16384);
    const Count affordable = (1 << 22) / (points * d);
    return batches_of(comparison, points, static_cast<int>(std::clamp<Count>(affordable, 2, most_batches)));
}

double cost_of(Sizes sizes, double per_point) {
    return per_point * static_cast<double>(sizes.p + sizes.q);
}

/// None if the columns are uncorrelated, and so are principal axes themselves.
std::optional<Points> principal_axes(const Moments& moments) {
    const Points& covariance = moments.covariance;
    for (int i = 0; i < covariance.dimension; ++i) {
        for (int j = 0; j < i; ++j) {
            if (std::abs(covariance[i][j]) > 1e-9 * std::sqrt(covariance[i][i]) * std::sqrt(covariance[j][j]))
                return spectrum_of(covariance).axes;
        }
    }
    return std::nullopt;
}

/// Unit vectors, of which each d in a row are orthogonal. A whole frame sees a shift equally well in any
/// direction.
Points random_frames(int d, int count, std::uint64_t seed, int index) {
    Points units(count, d);
    for (int k = 0; k < count; ++k) {
        const auto random = [&](int draw) {
            return uniform({seed, Purpose::directions}, Count{index} * count + k, draw);
        };
        double* unit = units[k];
        for (int c = 0; c < d; ++c)
            unit[c] =
                std::sqrt(-std::log(random(2 * c))) * std::cos(2 * std::numbers::pi * random(2 * c + 1));
        for (int other = k / d * d; other < k; ++other) {
            const double along = std::inner_product(unit, unit + d, units[other], 0.0);
            for (int c = 0; c < d; ++c) unit[c] -= along * units[other][c];
        }
        const double length = std::sqrt(std::inner_product(unit, unit + d, unit, 0.0));
        for (int c = 0; c < d; ++c) unit[c] /= length;
    }
    return units;
}

}  // namespace

double sliced_distance(const Points& a, const Points& b, std::uint64_t seed, int index, int directions) {
    if (a.dimension == 1) return column_distances(a, b)[0];
    const Points units = random_frames(a.dimension, directions, seed, index);
    Points x = scalar_products(units, a);  // a row for each direction
    Points y = scalar_products(units, b);
    std::vector<double> distances(units.size());
    for (Count k = 0; k < units.size(); ++k) distances[k] = line_distance({x[k], x[k + 1]}, {y[k], y[k + 1]});
    return length_of(distances) / std::sqrt(static_cast<double>(units.size()));
}

Distance sliced_wasserstein(const Comparison& comparison) {
    const int d = comparison.dimension();
    const Sizes sizes =
        batches_of(comparison, std::min(d <= 4 ? 16384 : 4096, (1 << 20) / d), comparison.repeats);
    // Less than a whole frame leaves an error, which more directions or more batches must lower.
    const int directions =
        d <= 32 ? d * std::max(1, std::min(8 * d, 32) / d) : std::max(32, 128 / sizes.batches);
    const auto statistic = [&](Trial& trial) {
        return std::vector{sliced_distance(trial.p, trial.q, comparison.seed, trial.index, directions)};
    };
    const double per_point = number_cost * (d == 1 ? 2 : directions + d) + 0.1 * d * directions;
    return distances_from(comparison, {sizes, statistic, cost_of(sizes, per_point)})[0];
}

Distance marginal_wasserstein(const Comparison& comparison) {
    const int d = comparison.dimension();
    const Sizes sizes = projected_sizes(comparison);
    // A file's axes are found again in each trial. Those of few rows would overstate the spread along the
    // first axes and favour a narrow sampler, so the pooled rows then give them.
    const bool own_axes = comparison.against(Reference::Kind::file) && d <= 64 && sizes.p >= 16 * Count{d};
    std::optional<Points> fixed;
    comparison.comm.together([&] {
        if (!own_axes && d > 1)
            fixed = principal_axes(comparison.reference.pooled_moments().in(comparison.units));
    });
    const auto statistic = [&](Trial& trial) {
        const std::optional<Points> own = own_axes ? principal_axes(moments_of(trial.p)) : std::nullopt;
        const std::optional<Points>& axes = own_axes ? own : fixed;
        return std::vector{length_of(
            axes ? column_distances(scalar_products(trial.p, *axes), scalar_products(trial.q, *axes))
                 : column_distances(trial.p, trial.q))};
    };
    const double turning = own_axes || fixed ? 0.1 * d * d : 0;
    return distances_from(comparison, {sizes, statistic, cost_of(sizes, 2 * number_cost * d + turning)})[0];
}

Distance column_wasserstein(const Comparison& comparison) {
    const int d = comparison.dimension();
    const Units columns = comparison.reference.mean_and_deviation();
    double unit_of_constants = 1;
    for (const double deviation : columns.scale) {
        if (deviation > 0) unit_of_constants = std::min(unit_of_constants, deviation);
    }
    const auto statistic = [&](Trial& trial) {
        std::vector<double> distances = column_distances(trial.p, trial.q, Cost::distance);
        for (int c = 0; c < d; ++c) {
            const double unit = columns.scale[c] > 0 ? columns.scale[c] : unit_of_constants;
            distances[c] = comparison.units.scale[c] == 0 ? 0 : distances[c] / unit;
        }
        return distances;
    };
    const Sizes sizes = projected_sizes(comparison);
    std::vector<Distance> distances = distances_from(
        comparison,
        {.sizes = sizes, .statistic = statistic, .cost = cost_of(sizes, 2 * number_cost * d), .raw = true});
    // A constant has the floor 0, and any blur would fail its test. So it is resolved no better than the
    // others.
    for (std::size_t c = 0; c < distances.size(); ++c) {
        if (distances[c].threshold && columns.scale[c] == 0)
            distances[c].threshold =
                std::max(*distances[c].threshold, 4 / std::sqrt(static_cast<double>(sizes.q)));
    }
    return most_telling(distances);
}

Distance log_density_wasserstein(const Comparison& comparison) {
    const Density density(*comparison.reference.mixture());
    const double per_point = density.cost() + number_cost * (1 + comparison.dimension());
    const auto points = static_cast<Count>(std::clamp(3e6 / per_point, 256.0, 16384.0));
    const Sizes sizes = batches_of(comparison, points);
    const auto statistic = [&](Trial& trial) {
        std::vector<double> at_p = density.logarithm(trial.p);
        std::vector<double> at_q = density.logarithm(trial.q);
        const bool finite = std::ranges::all_of(at_q, [](double value) { return std::isfinite(value); });
        return std::vector{finite ? line_distance(at_p, at_q) : INFINITY};
    };
    return distances_from(
        comparison,
        {.sizes = sizes, .statistic = statistic, .cost = cost_of(sizes, per_point), .raw = true})[0];
}

}  // namespace driftback
