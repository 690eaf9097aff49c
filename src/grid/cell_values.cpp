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

/// The places at which the formula jumps or has a kink along an axis, rising.
std::vector<double> cuts_along(const Exprs& switches, const GridAxis& axis, int a) {
    std::vector<double> places;
    for (const Expr& test : switches) {
        if (variables_in({&test, 1}) != std::set{a}) continue;
        const Expr along = with_variable(test, a, Expr::clock(Clock::time));
        for (const Interval flip : flips_of(along, {axis.lower.at, axis.upper.at}, 4 * std::size_t{1} * axis.cells))
            places.push_back(axis.place_of(flip.high));
    }
    std::ranges::sort(places);
    return places;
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
                rule.emplace_back(axis.at(place), (k == 0 ? 8 : 5) * (to - from) / 18 * weight(place - cell - 0.5));
        }
        from = to;
    }
}

/// The rules of the cells beside cuts. They integrate the formula against a parabola through three values of
/// the density, so the error does not depend on where in a cell the cut lies. Beside a wall or a break there is
/// no such parabola, and the density is taken to be constant in the cell.
std::map<int, Quadrature> rules_along(const GridAxis& axis, const std::vector<double>& cuts) {
    std::vector<double> ends = {0, 1.0 * axis.cells};
    for (const double at : axis.grading.breaks) ends.push_back(axis.place_of(at));
    std::map<int, Quadrature> rules;
    for (const double cut : cuts) {
        const int cell = std::min(static_cast<int>(cut), axis.cells - 1);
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
    if (std::ranges::any_of(parts_of(now), [](const Expr& part) {
            return (part.op() == Op::less || part.op() == Op::floor) && variables_in({&part, 1}).size() > 1;
        }))
        return lattice_means(now[0], grid, ids);

    CellValues values = PointFormulas(now, centres_of(grid, ids)).at_time(t).values;
    const Exprs switches = switches_in(now);
    if (switches.empty()) return values;
    std::array<std::map<int, Quadrature>, most_grid_dimensions> rules;
    for (int a = 0; a < d; ++a) rules[a] = rules_along(grid.axes[a], cuts_along(switches, grid.axes[a], a));
    Tape tape(now);
    grid.for_cells(ids, [&](Count k, const int* index) {
        const auto is_cut = [&](int a) { return rules[a].contains(index[a]); };
        if (!is_cut(0) && !is_cut(1) && !is_cut(2)) return;
        const auto rule = [&](int a) {
            return is_cut(a) ? rules[a][index[a]] : Quadrature{{a < d ? grid.axes[a].centre(index[a]) : 0, 1}};
        };
        const std::array all = {rule(0), rule(1), rule(2)};
        values[k] = 0;
        for (const auto& [x, dx] : all[0]) {
            for (const auto& [y, dy] : all[1]) {
                for (const auto& [z, dz] : all[2]) values[k] += dx * dy * dz * tape(std::array{x, y, z}, {t})[0];
            }
        }
    });
    return values;
}

}  // namespace driftback
