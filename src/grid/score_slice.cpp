#include "grid/score_slice.hpp"

#include <algorithm>
#include <cmath>

namespace driftback {
namespace {

constexpr double trusted_share = 1e-7;  // of the peak

/// Calls `visit(first cell, stride)` for each line along an axis.
template <class Visit>
void for_grid_lines(const Grid& grid, int axis, const Visit& visit) {
    const Count s = grid.stride(axis);
    for (Count block = 0; block < grid.cells(); block += s * grid.axes[axis].cells) {
        for (Count first = block; first < block + s; ++first) visit(first, s);
    }
}

/// By how much log p falls from cell to cell at the edge of trust, if p is a Gaussian with its Fisher
/// information.
double tail_slope(const Grid& grid, int axis, const std::vector<double>& p) {
    double information = 0;
    double mass = 0;
    const int n = grid.axes[axis].cells;
    for_grid_lines(grid, axis, [&](Count first, Count s) {
        for (Count i = first; i < first + (n - 1) * s; i += s) {
            information += 4 * std::pow(std::sqrt(p[i + s]) - std::sqrt(p[i]), 2);
            mass += p[i];
        }
    });
    return std::max(std::sqrt(-2 * std::log(trusted_share) * information / std::max(mass, 1e-300)), 6.0 / n);
}

}  // namespace

Points score_slice(const Grid& grid, const std::vector<double>& all_cells, const Points& balance) {
    const double least = trusted_share * std::ranges::max(all_cells);
    std::vector<double> logs(all_cells.size());
    for (std::size_t i = 0; i < logs.size(); ++i)
        logs[i] = all_cells[i] > least ? std::log(all_cells[i] / least) : -INFINITY;

    // The envelope of cones that fall away from the trusted cells, each from the level of trust.
    std::vector<double> cones(logs.size());
    std::ranges::transform(logs, cones.begin(), [](double value) { return std::min(value, 0.0); });
    for (int a = 0; a < grid.dimension(); ++a) {
        const int n = grid.axes[a].cells;
        const int span = grid.axes[a].periodic() ? 2 * n : n;
        const double h = grid.axes[a].h();
        const double slope = tail_slope(grid, a, all_cells);
        for_grid_lines(grid, a, [&](Count first, Count s) {
            const auto cone = [&](int k) -> double& { return cones[first + (k < n ? k : k - n) * s]; };
            const auto fall = [&](int k, int outward) {
                return slope +
                       std::clamp(-outward * balance[first + (k < n ? k : k - n) * s][a] * h, 0.0, 30.0);
            };
            for (int k = 1; k < span; ++k) cone(k) = std::max(cone(k), cone(k - 1) - fall(k, 1));
            for (int k = span - 2; k >= 0; --k) cone(k) = std::max(cone(k), cone(k + 1) - fall(k, -1));
        });
    }
    for (std::size_t i = 0; i < logs.size(); ++i) logs[i] = std::max(logs[i], cones[i]);

    Points score(grid.cells(), grid.dimension());
    for (int a = 0; a < grid.dimension(); ++a) {
        const GridAxis& axis = grid.axes[a];
        const int n = axis.cells;
        const double per_h = 1 / axis.h();
        for_grid_lines(grid, a, [&](Count first, Count s) {
            for (int k = 0; k < n; ++k) {
                const int before = k > 0 ? k - 1 : (axis.periodic() ? n - 1 : k);
                const int after = k < n - 1 ? k + 1 : (axis.periodic() ? 0 : k);
                score[first + k * s][a] = (logs[first + after * s] - logs[first + before * s]) * per_h *
                                          (before == k || after == k ? 1 : 0.5);
            }
        });
    }
    return score;
}

}  // namespace driftback
