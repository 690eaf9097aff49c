#include "app/grid_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "grid/deposit.hpp"

namespace driftback {
namespace {

Json none_because(const Json& reason) {
    return json_of(Estimate::withheld(reason));
}

/// Halving the cells divides an error of order p by 2^p. This takes p as 1½, to allow for kinks and narrow
/// data.
Json grid_error(const Json& fine, const Json& coarse) {
    if (fine.is_string() || coarse.is_string())
        return none_because(fine.is_string() ? fine
                                             : Json("on the coarser grid " + coarse.get<std::string>()));
    if (fine.is_number())
        return to_three_digits(std::abs(fine.get<double>() - coarse.get<double>()) /
                               (2 * std::sqrt(2.0) - 1));
    Json errors = Json::array();
    for (std::size_t k = 0; k < fine.size(); ++k) errors.push_back(grid_error(fine[k], coarse[k]));
    return errors;
}

Json grid_estimate(const Json& fine, const Json& coarse) {
    const Json error = grid_error(fine, coarse);
    return is_withheld(error) ? error : Json{{"value", fine}, {"stderr", 0.0}, {"grid_error", error}};
}

std::vector<std::string> grid_notes(const Problem& problem, const Grid& grid, const Json& fine) {
    std::vector<std::string> notes;
    if (const double edge = fine["edge_mass"]; edge > 1e-5) {
        notes.push_back(
            fmt::format("About {:.1g} of the mass reached the edge of the grid's box, which turns it back. "
                        "The grid errors do not cover that.",
                        edge));
    }
    if (const double negative = fine["negative_mass"]; negative > 0.01) {
        notes.push_back(
            fmt::format("The cells are too coarse for the density: keeping it nonnegative moved {:.2g} of "
                        "its mass. Raise fokker_planck.cells.",
                        negative));
    }
    if (problem.uses_grid_score() && is_unresolved(problem.data.law, grid)) {
        notes.emplace_back(
            "The data are narrower than the grid's cells, so its score brings them back blurred by about a "
            "cell.");
    }
    if (const std::string unused = fine["unused_options"]; !unused.empty())
        notes.push_back("PETSc did not use these of fokker_planck.petsc_options:" + unused);
    return notes;
}

}  // namespace

Json grid_summary(const Problem& problem, const Grid& grid, const Json& fine, const Json& coarse) {
    Json summary = {{"steady", problem.grid->steady}, {"steps", fine["steps"]}};
    const Units& units = problem.data.units;
    for (int a = 0; a < grid.dimension(); ++a) {
        summary["cells"].push_back(grid.axes[a].cells);
        summary["lower"].push_back(units.shift[a] + units.scale[a] * grid.axes[a].lower.at);
        summary["upper"].push_back(units.shift[a] + units.scale[a] * grid.axes[a].upper.at);
    }
    for (const std::string key : {"mean", "covariance"}) {
        summary[key] = fine[key].is_string() ? none_because(fine[key]) : fine[key];
        summary[key + "_grid_error"] =
            is_withheld(summary[key]) ? summary[key] : grid_error(fine[key], coarse[key]);
    }
    for (const char* key : {"mass", "min_density", "negative_mass", "edge_mass"}) summary[key] = fine[key];
    summary["observables"] = Json::object();
    const std::vector<std::string>& names = problem.grid->observables.names;
    for (std::size_t k = 0; k < names.size(); ++k)
        summary["observables"][names[k]] = grid_estimate(fine["observables"][k], coarse["observables"][k]);
    for (const char* key : {"backward", "survival", "exit_time", "escape_rate"}) {
        if (fine.contains(key)) summary[key] = grid_estimate(fine[key], coarse[key]);
    }
    summary["notes"] = grid_notes(problem, grid, fine);
    return summary;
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
