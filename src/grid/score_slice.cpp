#include "grid/score_slice.hpp"

#include <algorithm>
#include <cmath>

#include "formula/calculus.hpp"
#include "formula/scan.hpp"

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

/// Gives the last cell at a singular wall the value that continues the two before it.
void unlump(const Grid& grid, int axis, std::vector<double>& p) {
    for (const int high : {0, 1}) {
        if (!grid.axes[axis].singular(high)) continue;
        for_grid_lines(grid, axis, [&](Count first, Count s) {
            const Count last = first + high * (grid.axes[axis].cells - 1) * s;
            const Count inward = high != 0 ? -s : s;
            const double next = p[last + inward];
            p[last] = next > 0 ? std::min(p[last], next * next / p[last + 2 * inward]) : 0;
        });
    }
}

/// log p where it can be trusted, and elsewhere the envelope of cones that fall away from the trusted cells,
/// each from the level of trust.
std::vector<double> trusted_logs(const Grid& grid, const std::vector<double>& p, const Points& balance) {
    const double least = trusted_share * std::ranges::max(p);
    std::vector<double> logs(p.size());
    for (std::size_t i = 0; i < logs.size(); ++i) logs[i] = p[i] > least ? std::log(p[i] / least) : -INFINITY;
    std::vector<double> cones(logs.size());
    std::ranges::transform(logs, cones.begin(), [](double value) { return std::min(value, 0.0); });
    for (int a = 0; a < grid.dimension(); ++a) {
        const GridAxis& axis = grid.axes[a];
        const int n = axis.cells;
        const int span = axis.periodic() ? 2 * n : n;
        const double slope = tail_slope(grid, a, p);
        for_grid_lines(grid, a, [&](Count first, Count s) {
            const auto cone = [&](int k) -> double& { return cones[first + (k < n ? k : k - n) * s]; };
            const auto fall = [&](int k, int outward) {
                const int cell = k < n ? k : k - n;
                return slope +
                       std::clamp(-outward * balance[first + cell * s][a] * axis.size(cell), 0.0, 30.0);
            };
            for (int k = 1; k < span; ++k) cone(k) = std::max(cone(k), cone(k - 1) - fall(k, 1));
            for (int k = span - 2; k >= 0; --k) cone(k) = std::max(cone(k), cone(k + 1) - fall(k, -1));
        });
    }
    for (std::size_t i = 0; i < logs.size(); ++i) logs[i] = std::max(logs[i], cones[i]);
    return logs;
}

}  // namespace

Exprs jumping_noise(const Sde& sde) {
    const Exprs variances = variances_of(sde);
    if (variables_of_jumps(variances) == 0) return {};
    Exprs formulas;
    for (int a = 0; a < sde.dimension(); ++a) {
        formulas.push_back(log(variances[a]));
        formulas.push_back(derivative(variances[a], Expr::variable(a)) / variances[a]);
    }
    return formulas;
}

Points score_slice(const Grid& grid, std::vector<double> all_cells, const Points& balance,
                   const Points& noise) {
    for (int a = 0; a < grid.dimension(); ++a) unlump(grid, a, all_cells);
    const std::vector<double> logs = trusted_logs(grid, all_cells, balance);
    Points score(grid.cells(), grid.dimension());
    for (int a = 0; a < grid.dimension(); ++a) {
        const GridAxis& axis = grid.axes[a];
        const int n = axis.cells;
        // From each centre to the next: the distance, and by how much the cells grow in the logarithm.
        std::vector<double> gaps(n);
        std::vector<double> growth(n);
        for (int k = 0; k < n; ++k) {
            gaps[k] = axis.centre((k + 1) % n) - axis.centre(k) + (k == n - 1 ? axis.width() : 0);
            growth[k] = std::log(axis.size((k + 1) % n) / axis.size(k));
        }
        for_grid_lines(grid, a, [&](Count first, Count s) {
            const auto slope = [&](int k) {
                const Count below = first + k * s;
                const Count above = first + (k < n - 1 ? k + 1 : 0) * s;
                double jump = 0;  // of log a, which is what its slopes do not explain
                if (noise.size() > 0 && std::min(logs[below], logs[above]) > 0) {
                    jump = noise[above][2 * a] - noise[below][2 * a] -
                           gaps[k] * (noise[above][2 * a + 1] + noise[below][2 * a + 1]) / 2;
                }
                return (logs[above] - logs[below] - growth[k] + (std::isfinite(jump) ? jump : 0)) / gaps[k];
            };
            for (int k = 0; k < n; ++k) {
                const int before = k > 0 ? k - 1 : (axis.periodic() ? n - 1 : 0);
                const int after = k < n - 1 || axis.periodic() ? k : k - 1;
                // That of the parabola through three centres. Toward a singular wall, log p is straighter in
                // the place than in x.
                score[first + k * s][a] =
                    axis.singular(0) || axis.singular(1)
                        ? (slope(before) * gaps[before] + slope(after) * gaps[after]) / (2 * axis.size(k))
                        : std::lerp(slope(before), slope(after), gaps[before] / (gaps[before] + gaps[after]));
            }
        });
    }
    return score;
}

}  // namespace driftback
