#include "app/grid_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "app/layout.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

std::string comparison_table(const Json& comparisons) {
    std::vector<Row> rows = {{"ensemble against grid at", "W2", "floor", "KL(ensemble|grid)"}};
    const auto shown = [](const Json& entry, const std::string& key, const std::string& error) {
        return is_withheld(entry) ? "withheld" : with_error(entry[key], entry[error]);
    };
    for (const Json& at : comparisons) {
        rows.push_back({fmt::format("t = {:.6g}", at["time"].get<double>()),
                        shown(at["w2"], "value", "stderr"), shown(at["w2"], "floor", "floor_stderr"),
                        shown(at["kl_qp"], "value", "stderr")});
    }
    if (rows.size() > 12) rows.erase(rows.begin() + 1, rows.end() - 11);
    return table(rows);
}

}  // namespace

std::string grid_report(const Json& grid, const Json& names) {
    const std::string cells = fmt::format("{}", fmt::join(grid["cells"].get<std::vector<int>>(), " x "));
    std::vector<Row> rows = {
        {fmt::format("{} on {} cells", grid["steady"] ? "steady" : "at T", cells), "value", "grid error"}};
    const auto add = [&](const std::string& label, double value, double error) {
        rows.push_back({label, fmt::format("{:.7g}", value), fmt::format("{:.2g}", error)});
    };
    for (std::size_t c = 0; c < names.size(); ++c) {
        if (!is_withheld(grid["mean"]))
            add("mean of " + listed({names[c]}), grid["mean"][c], grid["mean_grid_error"][c]);
        if (is_withheld(grid["covariance"])) continue;
        const double variance = grid["covariance"][c][c];
        const double error = grid["covariance_grid_error"][c][c];
        add("std of " + listed({names[c]}), std::sqrt(variance),
            error < variance ? error / (std::sqrt(variance) + std::sqrt(variance - error))
                             : std::sqrt(error));
    }
    std::string withheld;
    const auto add_estimate = [&](const std::string& label, const Json& entry) {
        if (!is_withheld(entry)) return add(label, entry["value"], entry["grid_error"]);
        withheld += paragraph(
            fmt::format("The grid's {} is withheld: {}.", label, entry["reason"].get<std::string>()));
    };
    for (const char* key : {"mean", "covariance"}) {
        if (is_withheld(grid[key])) add_estimate(key, grid[key]);
    }
    for (const auto& [label, entry] : grid["observables"].items()) add_estimate(listed({label}), entry);
    for (const auto& [key, label] : {std::pair{"backward", "backward"},
                                     {"survival", "survival"},
                                     {"exit_time", "mean exit time"},
                                     {"escape_rate", "escape rate"}}) {
        if (grid.contains(key)) add_estimate(label, grid[key]);
    }
    return table(rows) + (grid.contains("ensemble") ? comparison_table(grid["ensemble"]) : "") + withheld +
           (grid.contains("disagreement") ? paragraph(grid["disagreement"]) : "");
}

}  // namespace driftback
