#include "metrics/energy.hpp"

#include <algorithm>
#include <cmath>

#include "core/lanes.hpp"
#include "metrics/trials.hpp"

namespace driftback {
namespace {

/// The mean distance from a row of x to a row of y. If they are the same rows, each pair is visited once.
double mean_distance(const Points& x, const Points& y) {
    const bool same = &x == &y;
    double total = 0;
    PointLanes block(x.dimension);
    for_pieces({0, x.size()}, point_lanes, [&](IdRange piece) {
        block.load(x, piece);
        const auto add = [&](IdRange rows, double weight) {
            Lanes sums = 0.0;
            block.for_squared_distances(y, rows,
                                        [&](Count, const Lanes& squares) { sums = sums + sqrt(squares); });
            const LaneValues values = values_of(sums);
            for (Count lane = 0; lane < piece.count; ++lane) total += weight * values[lane];
        };
        add(same ? piece : IdRange{0, y.size()}, 1);
        if (same) add({0, piece.first}, 2);
    });
    return total / static_cast<double>(x.size() * y.size());
}

}  // namespace

double energy_between(const Points& x, const Points& y) {
    const double square = 2 * mean_distance(x, y) - mean_distance(x, x) - mean_distance(y, y);
    return std::isfinite(square) ? std::sqrt(std::max(0.0, square)) : INFINITY;
}

Distance energy_distance(const Comparison& comparison) {
    const double per_pair = 0.3 + 0.05 * comparison.dimension();
    const auto points = static_cast<Count>(std::clamp(std::sqrt(1.8e6 / per_pair), 256.0, 2048.0));
    const Sizes sizes = batches_of(comparison, points, 16);
    const double pairs = std::pow(static_cast<double>(sizes.p + sizes.q), 2) / 2;
    return distances_from(comparison,
                          {sizes, [](Trial& trial) { return std::vector{energy_between(trial.p, trial.q)}; },
                           per_pair * pairs})[0];
}

}  // namespace driftback
