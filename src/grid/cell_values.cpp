#include "grid/cell_values.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "formula/calculus.hpp"
#include "formula/scan.hpp"
#include "formula/tape.hpp"
#include "grid/point_formulas.hpp"

namespace driftback {
namespace {

using Quadrature = std::vector<std::pair<double, double>>;  // points and their weights

/// The points at which the formula jumps or has a kink along an axis, rising.
std::vector<double> flips_along(const Exprs& switches, const GridAxis& axis, int a) {
    std::vector<double> points;
    for (const Expr& test : switches) {
        if (variables_in({&test, 1}) != std::set{a}) continue;
        const Expr along = with_variable(test, a, Expr::clock(Clock::time));
        for (const Interval flip :
             flips_of(along, {axis.lower.at, axis.upper.at}, 4 * std::size_t{1} * axis.cells))
            points.push_back(flip.high);
    }
    std::ranges::sort(points);
    return points;
}

/// Adds Gauss's rule on each piece of a cell, times a function of the offset from its centre.
template <class Weight>
void add_cell(Quadrature& rule, const GridAxis& axis, const std::vector<double>& cuts, int cell,
              const Weight& weight) {
    auto cut = std::ranges::upper_bound(cuts, cell);
    for (double from = cell; from < cell + 1;) {
        const double to = cut != cuts.end() && *cut < cell + 1 ? *cut++ : cell + 1;
        for (const int k : {-1, 0, 1}) {
            const double place = (from + to + k * std::sqrt(0.6) * (to - from)) / 2;
            if (to > from)
                rule.emplace_back(axis.at(place),
                                  (k == 0 ? 8 : 5) * (to - from) / 18 * weight(place - cell - 0.5));
        }
        from = to;
    }
}

/// A point in each piece of a lump, with that piece's share of the mass. A wall that traps holds all of it.
Quadrature lump_rule(const GridAxis& axis, int high, const std::vector<double>& flips) {
    const double wall = axis.side(high).at;
    const double power = axis.grading.lumps[high].mass_power;
    if (power == 0) return {{wall, 1}};
    const double whole = axis.extent(high != 0 ? axis.cells - 1 : 0);
    std::vector<double> depths = {0, whole};
    for (const double x : flips) {
        // A flip within rounding of the wall is on it.
        if (const double depth = std::abs(x - wall);
            depth > std::max(1e-60 * whole, 1e-15 * std::abs(wall)) && depth < whole)
            depths.push_back(depth);
    }
    std::ranges::sort(depths);
    Quadrature rule;
    for (std::size_t k = 1; k < depths.size(); ++k) {
        const double depth = (depths[k - 1] + depths[k]) / 2;
        rule.emplace_back(wall + (high != 0 ? -depth : depth),
                          std::pow(depths[k] / whole, power) - std::pow(depths[k - 1] / whole, power));
    }
    return rule;
}

/// The rules of the cells beside cuts. They integrate the formula against a parabola through three values of
/// the density, so the error does not depend on where in a cell the cut lies. Beside a wall or a break there
/// is no such parabola, and the density is taken to be constant in the cell.
std::map<int, Quadrature> rules_along(const GridAxis& axis, const std::vector<double>& flips) {
    std::vector<double> cuts(flips.size());
    std::ranges::transform(flips, cuts.begin(), [&](double x) { return axis.place_of(x); });
    std::vector<double> ends = {0, 1.0 * axis.cells};
    for (const double at : axis.grading.breaks) ends.push_back(axis.place_of(at));
    std::map<int, Quadrature> rules;
    for (const double cut : cuts) {
        const int cell = std::min(static_cast<int>(cut), axis.cells - 1);
        if (axis.lumps(cell)) {
            rules[cell] = lump_rule(axis, cell == 0 ? 0 : 1, flips);
            continue;
        }
        if (std::ranges::any_of(ends, [&](double end) { return std::abs(end - cell - 0.5) < 3; })) {
            if (!rules.contains(cell)) add_cell(rules[cell], axis, cuts, cell, [](double) { return 1.0; });
            continue;
        }
        for (int i = cell - 1; i <= cell + 1; ++i) {
            if (rules.contains(i)) continue;
            add_cell(rules[i], axis, cuts, i - 1, [](double s) { return s * (s + 1) / 2; });
            add_cell(rules[i], axis, cuts, i, [](double s) { return 1 - s * s; });
            add_cell(rules[i], axis, cuts, i + 1, [](double s) { return s * (s - 1) / 2; });
        }
    }
    return rules;
}

/// The mean over a lump, from the formula at the last three centres. Its differences, like the masses, go on
/// as a geometric series, which is exact for a power or a logarithm of the depth.
double lump_mean(const GridAxis& axis, int high, const std::array<double, 3>& values) {
    const double narrowing = std::abs(axis.bend(high != 0 ? axis.cells - 1 : 0));
    const double near = values[1] - values[0];
    const double far = values[2] - values[1];
    const bool measurable = std::abs(far) > 1e-9 * std::abs(values[0]) && near * far > 0 &&
                            (std::abs(near) < std::abs(far) || std::abs(values[0]) > std::abs(values[1]));
    const double ratio = std::exp(-axis.grading.lumps[high].mass_power * narrowing) *
                         (measurable ? near / far : std::exp(-narrowing));
    return ratio < 1 ? values[0] - near * ratio / (1 - ratio) : HUGE_VAL;
}

void correct_lumps(const Exprs& formula, const Grid& grid, IdRange ids, CellValues& values) {
    if (!grid.graded()) return;
    Tape tape(formula);
    grid.for_cells(ids, [&](Count k, const int* index) {
        for (int a = 0; a < grid.dimension(); ++a) {
            const GridAxis& axis = grid.axes[a];
            if (!axis.lumps(index[a])) continue;
            std::array<double, most_grid_dimensions> x{};
            for (int b = 0; b < grid.dimension(); ++b) x[b] = grid.axes[b].centre(index[b]);
            std::array<double, 3> inward{};
            for (int step = 0; step < 3; ++step) {
                x[a] = axis.centre(index[a] == 0 ? step : index[a] - step);
                inward[step] = tape(x, {})[0];
            }
            values[k] += lump_mean(axis, index[a] == 0 ? 0 : 1, inward) - inward[0];
        }
    });
}

/// The mean over a rank-1 lattice in each cell, on which each axis sees as many places as there are points.
CellValues lattice_means(const Expr& formula, const Grid& grid, IdRange ids) {
    constexpr int count = 34;
    constexpr std::array<int, most_grid_dimensions> generator = {1, 13, 19};
    const int d = grid.dimension();
    Points bounds(ids.count, 2 * d);
    grid.for_cells(ids, [&](Count k, const int* index) {
        for (int a = 0; a < d; ++a) {
            bounds[k][a] = grid.axes[a].face(index[a]);
            bounds[k][d + a] = grid.axes[a].extent(index[a]);
        }
    });
    Expr sum;
    for (int k = 0; k < count; ++k) {
        Exprs x = variables(d);
        for (int a = 0; a < d; ++a) x[a] += (k * generator[a] % count + 0.5) / count * Expr::variable(d + a);
        sum += evaluated_at({&formula, 1}, x, 0)[0];
    }
    return PointFormulas({sum / count}, bounds).at_time(0).values;
}

}  // namespace

CellValues cell_values(const Expr& formula, const Grid& grid, IdRange ids, double t) {
    const int d = grid.dimension();
    const Exprs now = evaluated_at({&formula, 1}, variables(d), t);
    if (variables_of_jumps(now) > 1) return lattice_means(now[0], grid, ids);

    CellValues values = PointFormulas(now, centres_of(grid, ids)).at_time(t).values;
    correct_lumps(now, grid, ids, values);
    const Exprs switches = switches_in(now);
    if (switches.empty()) return values;
    std::array<std::map<int, Quadrature>, most_grid_dimensions> rules;
    for (int a = 0; a < d; ++a) rules[a] = rules_along(grid.axes[a], flips_along(switches, grid.axes[a], a));
    Tape tape(now);
    grid.for_cells(ids, [&](Count k, const int* index) {
        const auto is_cut = [&](int a) { return rules[a].contains(index[a]); };
        if (!is_cut(0) && !is_cut(1) && !is_cut(2)) return;
        const auto rule = [&](int a) {
            return is_cut(a) ? rules[a][index[a]]
                             : Quadrature{{a < d ? grid.axes[a].centre(index[a]) : 0, 1}};
        };
        const std::array all = {rule(0), rule(1), rule(2)};
        values[k] = 0;
        for (const auto& [x, dx] : all[0]) {
            for (const auto& [y, dy] : all[1]) {
                for (const auto& [z, dz] : all[2])
                    values[k] += dx * dy * dz * tape(std::array{x, y, z}, {t})[0];
            }
        }
    });
    return values;
}

}  // namespace driftback
