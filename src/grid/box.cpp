#include "grid/box.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "grid/grading.hpp"
#include "grid/wells.hpp"

namespace driftback {

BoxChooser::BoxChooser(const GridProblem& problem) : problem_(problem) {
    std::vector<Walls> walls;
    bool any_chosen = false;
    bool any_edge = false;
    for (int a = 0; a < problem.dimension(); ++a) {
        Landmarks& landmarks = landmarks_.emplace_back(problem, a);
        limits_.push_back({landmarks.limit(0), landmarks.limit(1)});
        if (limits_.back().lower.at == limits_.back().upper.at)  // the data rest on a fixed point
            limits_.back() = {problem.task.box.axes[a].lower, problem.task.box.axes[a].upper};
        Walls& own = walls.emplace_back(limits_.back());
        for (const int high : {0, 1}) {
            Wall& wall = high != 0 ? own.upper : own.lower;
            any_chosen = any_chosen || is_chosen(a, high);
            any_edge = any_edge || wall.kind == Boundary::open;
            if (std::isfinite(wall.at) && wall.kind != Boundary::periodic) wall.kind = Boundary::reflecting;
        }
        // Truncation is the better scheme at zero.
        if (problem.task.box.axes[a].truncates && own.lower.at == 0) own.lower = {};
    }
    if (any_chosen || (any_edge && !problem.task.cells_given)) reaches_ = scout(problem, walls);
    if (!reaches_ && any_chosen && any_edge) {
        throw RunError(
            "fokker_planck: no box can be chosen, because trial particles do not stay finite. Set "
            "fokker_planck.lower and upper");
    }
    if (!reaches_ || !any_chosen || !(problem.task.steady || (problem.absorbs() && !problem.task.timed)))
        return;
    const Points wells = hidden_wells(problem.sde, limits_, *reaches_);
    for (int a = 0; a < problem.dimension(); ++a) {
        Reach& reach = (*reaches_)[a];
        const double margin = reach.padded.width() / 3;
        for (const double at : wells.columns(a, 1)) {
            cover(reach.padded, at - margin, at + margin);
            cover(reach.bulk, at - margin / 2, at + margin / 2);
        }
    }
}

bool BoxChooser::is_chosen(int axis, int high) const {
    return std::isinf(problem_.task.box.axes[axis].side(high).at);
}

Grid BoxChooser::first() {
    std::vector<Interval> sides(problem_.dimension(), {-HUGE_VAL, HUGE_VAL});
    for (int a = 0; a < problem_.dimension() && reaches_; ++a) {
        const Interval padded = (*reaches_)[a].padded;
        const double spare = padded.width() > 0 ? padded.width() / 40 : 1;
        if (is_chosen(a, 0)) sides[a].low = padded.low - spare;
        if (is_chosen(a, 1)) sides[a].high = padded.high + spare;
    }
    return between(sides);
}

Grid BoxChooser::between(const std::vector<Interval>& sides) {
    Grid grid;
    for (int a = 0; a < problem_.dimension(); ++a) {
        const auto [lower, upper] = limits_[a];
        GridAxis axis{0, sides[a].low > lower.at ? Wall{Boundary::open, sides[a].low} : lower,
                      sides[a].high < upper.at ? Wall{Boundary::open, sides[a].high} : upper};
        axis.truncates = problem_.task.box.axes[a].truncates && axis.lower.at == 0;
        if (!(axis.width() > 0))
            throw RunError("fokker_planck: the mass lies beyond the side of the box that the deck sets");
        axis.grading = grading_for(problem_, a, axis, landmarks_[a],
                                   reaches_ ? std::optional((*reaches_)[a]) : std::nullopt);
        grid.axes.push_back(axis);
    }
    return grid;
}

std::optional<Grid> BoxChooser::widened(const Grid& grid, const PerSide& cells, double most) {
    std::vector<Interval> sides = sides_of(grid);
    bool moved = false;
    for (int a = 0; a < grid.dimension(); ++a) {
        const GridAxis& axis = grid.axes[a];
        for (const int high : {0, 1}) {
            const double at = axis.side(high).at;
            if (!is_chosen(a, high) || cells[a][high] == 0 ||
                at == (high != 0 ? limits_[a].upper : limits_[a].lower).at)
                continue;
            // The new cells grow with their distance from the middle of the grid.
            const double distance = at - axis.face(axis.cells / 2);
            const double growth =
                cells[a][high] * axis.size(high != 0 ? axis.cells - 1 : 0) / std::abs(distance);
            (high != 0 ? sides[a].high : sides[a].low) += distance * (std::min(std::exp(growth), most) - 1);
            moved = true;
        }
    }
    return moved ? std::optional(between(sides)) : std::nullopt;
}

std::optional<Grid> BoxChooser::tightened(const Grid& grid,
                                          const std::vector<std::vector<double>>& marginals) {
    std::vector<Interval> sides = sides_of(grid);
    bool moved = false;
    for (int a = 0; a < grid.dimension(); ++a) {
        const GridAxis& axis = grid.axes[a];
        const int n = axis.cells;
        for (const int high : {0, 1}) {
            int empty = 0;
            for (double mass = 0;
                 empty < n && (mass += marginals[a][high != 0 ? n - 1 - empty : empty]) < 1e-10;)
                ++empty;
            if (!is_chosen(a, high) || axis.side(high).kind != Boundary::open || empty - 2 < n / 8 ||
                empty > n - 2)
                continue;
            (high != 0 ? sides[a].high : sides[a].low) = axis.face(high != 0 ? n - (empty - 2) : empty - 2);
            moved = true;
        }
    }
    return moved ? std::optional(between(sides)) : std::nullopt;
}

std::vector<Interval> sides_of(const Grid& grid) {
    std::vector<Interval> sides;
    sides.reserve(grid.axes.size());
    for (const GridAxis& axis : grid.axes) sides.push_back({axis.lower.at, axis.upper.at});
    return sides;
}

}  // namespace driftback
