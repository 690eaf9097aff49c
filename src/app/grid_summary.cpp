#include "app/grid_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "grid/deposit.hpp"

namespace driftback {
namespace {

Json estimate_json(const GridEstimate& estimate) {
    if (!estimate.reason.empty()) return withheld_json(estimate.reason);
    return {{"value", estimate.value}, {"stderr", 0.0}, {"grid_error", to_three_digits(estimate.error)}};
}

/// A list, or a list of rows of this `width`, and that of its errors. Both are withheld if any entry is.
void add_array(Json& summary, const std::string& key, std::span<const GridEstimate> entries,
               std::size_t width) {
    Json values = Json::array();
    Json errors = Json::array();
    for (std::size_t k = 0; k < entries.size(); ++k) {
        (width > 0 ? values[k / width] : values).push_back(entries[k].value);
        (width > 0 ? errors[k / width] : errors).push_back(to_three_digits(entries[k].error));
    }
    for (const GridEstimate& entry : entries) {
        if (!entry.reason.empty()) values = errors = withheld_json(entry.reason);
    }
    summary[key] = values;
    summary[key + "_grid_error"] = errors;
}

std::vector<std::string> grid_notes(const Problem& problem, const Grid& grid, const Refinement& refinement) {
    const Solution& solution = *refinement.reported;
    std::vector<std::string> notes;
    if (solution.edge_mass > 1e-5) {
        notes.push_back(
            fmt::format("About {:.1g} of the mass reached the edge of the grid's box, which turns it back. "
                        "The grid errors allow for that.",
                        solution.edge_mass));
    }
    if (solution.negative_mass > 0.01) {
        notes.push_back(
            fmt::format("The cells are too coarse for the density: keeping it nonnegative moved {:.2g} of "
                        "its mass. Raise fokker_planck.cells.",
                        solution.negative_mass));
    } else if (const double worst = refinement.worst_error();
               !problem.grid->cells_given && worst > 10 * Refinement::target) {
        notes.push_back(
            fmt::format("The grid stopped refining with {}. Set fokker_planck.cells for a finer one.",
                        worst < 1 ? fmt::format("relative errors of up to {:.1g}", worst)
                                  : "a figure that it cannot tell from 0"));
    }
    if (problem.uses_grid_score() && is_unresolved(problem.data.law, grid)) {
        notes.emplace_back(
            "The data are narrower than the grid's cells, so its score brings them back blurred by about a "
            "cell.");
    }
    if (!solution.unused_options.empty())
        notes.push_back("PETSc did not use these of fokker_planck.petsc_options:" + solution.unused_options);
    return notes;
}

}  // namespace

Json grid_summary(const Problem& problem, const Grid& grid, const Refinement& refinement) {
    const Solution& solution = *refinement.reported;
    Json summary = {{"steady", problem.grid->steady}, {"steps", solution.steps}, {"cells", solution.shape}};
    const Units& units = problem.data.units;
    const auto d = static_cast<std::size_t>(grid.dimension());
    for (std::size_t a = 0; a < d; ++a) {
        summary["lower"].push_back(units.shift[a] + units.scale[a] * grid.axes[a].lower.at);
        summary["upper"].push_back(units.shift[a] + units.scale[a] * grid.axes[a].upper.at);
    }
    const FigureIndex index{grid.dimension()};
    const std::vector<GridEstimate> estimates = refinement.estimates();
    add_array(summary, "mean", std::span(estimates).subspan(FigureIndex::mean(0), d), 0);
    add_array(summary, "covariance", std::span(estimates).subspan(index.covariance(0, 0), d * d), d);
    summary.update({{"mass", solution.mass},
                    {"min_density", solution.min_density},
                    {"negative_mass", solution.negative_mass},
                    {"edge_mass", solution.edge_mass},
                    {"observables", Json::object()}});
    const std::vector<std::string>& names = problem.grid->observables.names;
    for (std::size_t k = 0; k < names.size(); ++k)
        summary["observables"][names[k]] = estimate_json(estimates[index.observable(k)]);
    if (problem.grid->backward) summary["backward"] = estimate_json(estimates[FigureIndex::backward]);
    if (problem.domain.absorbs()) {
        summary["survival"] = estimate_json(estimates[FigureIndex::survival]);
        summary["exit_time"] = estimate_json(estimates[FigureIndex::exit_time]);
        summary["escape_rate"] = estimate_json(estimates[FigureIndex::escape_rate]);
    }
    summary["notes"] = grid_notes(problem, grid, refinement);
    return summary;
}

std::string pile_up_message(const Problem& problem, const Grid& box, int axis, int high, double t) {
    const GridSettings& settings = *problem.grid;
    const std::string& variable = problem.variables[axis];
    const std::string when = settings.steady ? "" : fmt::format(", by t = {:.4g}", t);
    if (high == 0 && box.axes[axis].truncates) {
        return fmt::format(
            "fokker_planck: {0} reaches 0{1}, and its noise or its drift carries it below. With "
            "sde.nonnegative, particles go on below 0 and are only seen as 0 there, which the grid does not "
            "solve for. For one law in both, put a wall at {0} = 0 in [domain]",
            variable, when);
    }
    const char* key = high != 0 ? "upper" : "lower";
    const Units& units = problem.data.units;
    return fmt::format(
        "fokker_planck: mass piles up at the {} edge of the box, {} = {:.4g}{}. {}. If a wall is meant, put "
        "it in [domain]",
        key, variable, units.shift[axis] + units.scale[axis] * box.axes[axis].side(high).at, when,
        std::isfinite(settings.box.axes[axis].side(high).at)
            ? fmt::format("Move fokker_planck.{} out, or leave it to be chosen", key)
        : settings.steady
            ? "It did so in every box that was tried, so there may be no steady state"
            : "It did so in every box that was tried; the cells may be too coarse, or the tails too heavy");
}

Labelled grid_series(const Problem& problem, const Points& records) {
    const int d = problem.dimension();
    const std::vector<std::string>& names = problem.grid->observables.names;
    Labelled series{{{"time", records.columns(0, 1)}, {"component", problem.data.names}},
                    {{"mean", {"time", "component"}, records.columns(2, d)},
                     {"variance", {"time", "component"}, records.columns(2 + d, d)}}};
    if (problem.domain.absorbs()) series.variables.push_back({"survival", {"time"}, records.columns(1, 1)});
    if (names.empty()) return series;
    series.dimensions.push_back({"observable", names});
    series.variables.push_back(
        {"observables", {"time", "observable"}, records.columns(2 + 2 * d, static_cast<int>(names.size()))});
    return series;
}

}  // namespace driftback
