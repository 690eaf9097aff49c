#include "metrics/scatter.hpp"

#include <algorithm>
#include <cmath>

#include "metrics/trials.hpp"

namespace driftback {
namespace {

Experiment scatter_experiment(const Comparison& comparison, double cost_of_a_point) {
    const Sizes sizes = batches_of(comparison, std::clamp((1 << 17) / comparison.dimension(), 512, 8192), 8);
    return {.sizes = sizes,
            .statistic = {},
            .cost = cost_of_a_point * static_cast<double>(sizes.p + sizes.q),
            .raw = true};
}

std::vector<double> mean_deviations(Points& points) {
    subtract_mean(points);
    std::vector<double> sums(points.dimension);
    const Count n = points.size();
    for (Count i = 0; i < n; ++i) {
        for (int c = 0; c < points.dimension; ++c) sums[c] += std::abs(points[i][c]) / static_cast<double>(n);
    }
    return sums;
}

/// 0 beside a column that does not vary.
double correlation(const Points& covariance, int i, int j) {
    const double product = std::sqrt(covariance[i][i]) * std::sqrt(covariance[j][j]);
    return std::isnormal(product) ? covariance[i][j] / product : 0;
}

}  // namespace

Distance column_spread(const Comparison& comparison) {
    const std::vector<double> deviations = comparison.reference.mean_and_deviation().scale;
    Experiment experiment = scatter_experiment(comparison, 12.0 * comparison.dimension());
    experiment.statistic = [&](Trial& trial) {
        std::vector<double> a = mean_deviations(trial.p);
        const std::vector<double> b = mean_deviations(trial.q);
        for (std::size_t c = 0; c < a.size(); ++c) {
            // Rare values leave some samples constant, and the least blur would then count in full.
            a[c] = deviations[c] > 0 ? 2 * std::abs(a[c] - b[c]) / std::max(a[c] + b[c], deviations[c]) : 0;
        }
        return a;
    };
    return most_telling(distances_from(comparison, experiment));
}

Distance correlation_distance(const Comparison& comparison) {
    const int d = comparison.dimension();
    const std::vector<double> deviations = comparison.reference.mean_and_deviation().scale;
    Experiment experiment = scatter_experiment(comparison, 15.0 * d + 0.1 * d * d);
    experiment.statistic = [&](Trial& trial) {
        const Points a = moments_of(trial.p).covariance;
        const Points b = moments_of(trial.q).covariance;
        double sum = 0;
        for (int i = 0; i < d; ++i) {
            for (int j = 0; j < i; ++j) {
                if (deviations[i] > 0 && deviations[j] > 0)
                    sum += std::pow(correlation(a, i, j) - correlation(b, i, j), 2);
            }
        }
        return std::vector{std::sqrt(2 * sum / (d * (d - 1.0)))};
    };
    Distance distance = distances_from(comparison, experiment)[0];
    // Columns on a line have the floor 0, and any blur would fail the test.
    if (distance.threshold)
        distance.threshold =
            std::max(*distance.threshold, 1 / std::sqrt(static_cast<double>(distance.points)));
    return distance;
}

}  // namespace driftback
