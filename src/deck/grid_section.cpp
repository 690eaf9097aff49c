#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "deck/laws.hpp"
#include "deck/sections.hpp"
#include "formula/calculus.hpp"

namespace driftback {
namespace {

constexpr double most_cells = 2e9;  // PETSc may count in 32 bits
/// Along each axis, in one, two and three dimensions, if the deck gives none.
constexpr std::array most_refined_cells = {32768, 512, 64};

Grid read_box(Deck& deck, const Problem& problem) {
    const int d = problem.dimension();
    const Units& units = problem.data.units;
    const std::vector<double> cells = deck.has("fokker_planck.cells")
                                          ? per_component(deck, "fokker_planck.cells", d)
                                          : std::vector<double>(d, most_refined_cells[d - 1]);
    Grid grid;
    double total = 1;
    for (int a = 0; a < d; ++a) {
        if (cells[a] != std::floor(cells[a])) deck.fail("fokker_planck.cells", "must be whole numbers");
        if (units.scale[a] == 0)
            deck.fail("fokker_planck",
                      fmt::format("needs a density, but the column {} is constant", problem.data.names[a]));
        total *= cells[a];
        const Walls walls = problem.domain.axes.empty() ? Walls{} : problem.domain.axes[a];
        GridAxis axis{static_cast<int>(cells[a]), walls.lower, walls.upper};
        for (const int high : {0, 1}) {
            const std::string key = high != 0 ? "fokker_planck.upper" : "fokker_planck.lower";
            const double at = (per_component(deck, key, d)[a] - units.shift[a]) / units.scale[a];
            Wall& wall = axis.side(high);
            if (wall.kind == Boundary::open)
                wall.at = std::isfinite(at) ? at : (high != 0 ? INFINITY : -INFINITY);
            if (std::isfinite(at) && at != wall.at)
                deck.fail(
                    key,
                    fmt::format(
                        "differs from the wall that [domain] gives {}; leave it out or make it inf there",
                        problem.data.names[a]));
        }
        if (std::ranges::contains(problem.sde.nonnegative, a) &&
            (axis.lower.at < 0 || (axis.lower.at == 0 && axis.lower.kind == Boundary::open))) {
            if (axis.lower.kind != Boundary::open || std::isfinite(axis.lower.at))
                axis.lower = {Boundary::open, 0};
            axis.truncates = true;
        }
        if (!(axis.width() > 0) || (axis.truncates && axis.upper.at <= 0))
            deck.fail("fokker_planck.upper", fmt::format("must be above the lower side, but for {} it is not",
                                                         problem.data.names[a]));
        grid.axes.push_back(axis);
    }
    if (total > most_cells)
        deck.fail("fokker_planck.cells",
                  fmt::format("make {:.3g} in all; the limit is {:.0e}", total, most_cells));

    Domain edges;
    const auto as_wall = [](Wall wall) {
        return wall.kind == Boundary::open && std::isfinite(wall.at) ? Wall{Boundary::reflecting, wall.at}
                                                                     : Wall{};
    };
    for (const GridAxis& axis : grid.axes)
        edges.axes.push_back({axis.truncates ? Wall{} : as_wall(axis.lower), as_wall(axis.upper)});
    if (const double share = share_outside(edges, problem.data.law); share > 2e-3) {
        deck.fail("fokker_planck", fmt::format("has a box that leaves out {:.3g}% of the data. Widen lower "
                                               "and upper, leave them out, or put walls in [domain]",
                                               100 * share));
    }
    return grid;
}

}  // namespace

GridSettings read_grid(Deck& deck, FormulaReader formulas, const Problem& problem) {
    if (problem.dimension() > most_grid_dimensions) {
        deck.fail("fokker_planck", fmt::format("takes at most {} dimensions, since a grid's cells grow "
                                               "exponentially with them, but the data have {}",
                                               most_grid_dimensions, problem.dimension()));
    }
    GridSettings grid;
    grid.formulas = formulas.typed();
    grid.box = read_box(deck, problem);
    grid.cells_given = deck.has("fokker_planck.cells");
    if (deck.has("fokker_planck.steps")) grid.steps = static_cast<int>(deck.count("fokker_planck.steps"));
    if (deck.has("fokker_planck.tolerance")) {
        if (grid.steps) deck.fail("fokker_planck.tolerance", "cannot stand beside fokker_planck.steps");
        grid.tolerance = deck.number("fokker_planck.tolerance");
    }
    grid.snapshots = static_cast<int>(deck.count("fokker_planck.snapshots"));
    grid.points = deck.count("fokker_planck.points");
    if (deck.has("fokker_planck.petsc_options"))
        grid.petsc_options = deck.text("fokker_planck.petsc_options");
    grid.observables = formulas.observables("fokker_planck.observables");
    if (!grid.observables.accumulators.empty())
        deck.fail("fokker_planck.observables", "cannot depend on the path; only those of [forward] can");
    if (deck.has("fokker_planck.backward"))
        grid.backward = formulas.in_users_units(formulas.array("fokker_planck.backward").values[0]);

    grid.timed = contains(coefficients_of(problem.sde), Expr::clock(Clock::time));
    grid.steady = deck.flag("fokker_planck.steady");
    if (!grid.steady) return grid;
    const auto refuse = [&](const char* cause) { deck.fail("fokker_planck.steady", cause); };
    if (grid.timed) refuse("needs an SDE that does not depend on time");
    if (problem.domain.absorbs())
        refuse(
            "cannot hold with an absorbing wall, through which all mass leaves; without it you get the "
            "escape rate");
    if (grid.backward) refuse("has no time, so remove fokker_planck.backward");
    if (grid.steps) refuse("has no time, so remove fokker_planck.steps");
    if (grid.tolerance) refuse("has no time, so remove fokker_planck.tolerance");
    if (grid.snapshots > 1) refuse("has no time, so fokker_planck.snapshots can be at most 1");
    return grid;
}

}  // namespace driftback
