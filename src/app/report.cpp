#include "app/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "app/bound_report.hpp"
#include "app/grid_report.hpp"
#include "app/layout.hpp"
#include "app/learning_report.hpp"
#include "app/verdict.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

/// The cells of a moment and of its other error.
Row moment_cells(const Json& stage, const char* key, std::size_t c, double value, double error) {
    if (!stage.contains(key) || !stage[key].is_array()) return {with_error(value, error), ""};
    return with_errors(value, error, stage[key][c]);
}

std::string moments_table(const Json& summary, const std::string& stage) {
    const Json& data = summary["data"];
    const Json& last = summary[stage];
    const std::size_t d = data["dimension"];
    std::string withheld;
    for (const auto& [key, label] : {std::pair{"mean", "The mean"}, {"covariance", "The covariance"}}) {
        const bool stepped = is_withheld(last[key]) &&
                             last[key]["reason"].get<std::string>().find("steps") != std::string::npos;
        if (stepped)
            withheld +=
                paragraph(fmt::format("{} is withheld: {}.", label, last[key]["reason"].get<std::string>()));
    }
    const bool means = !is_withheld(last["mean_stderr"]) && !is_withheld(last["mean"]);
    const bool spreads = !is_withheld(last["covariance_stderr"]) && !is_withheld(last["covariance"]);
    if (!means && !spreads) return withheld;
    const std::string label = stage == "forward" ? "at T" : "generated";
    std::vector<Row> rows = {
        {"", "mean of data", "mean " + label, "step error", "std of data", "std " + label, "step error"}};
    for (std::size_t c = 0; c < std::min<std::size_t>(d, d <= 8 ? 8 : 4); ++c) {
        Row mean = {"withheld", ""};
        Row spread = mean;
        if (means) mean = moment_cells(last, "mean_step_error", c, last["mean"][c], last["mean_stderr"][c]);
        if (spreads) {
            const double deviation = std::sqrt(last["covariance"][c][c].get<double>());
            const double error =
                deviation > 0 ? last["covariance_stderr"][c][c].get<double>() / (2 * deviation) : 0;
            spread = moment_cells(last, "std_step_error", c, deviation, error);
        }
        Row own = {"", ""};
        if (const Json& law =
                data.contains("within_walls") && stage != "forward" ? data["within_walls"] : data;
            !is_withheld(law["std"])) {
            const double deviation = law["std"][c];
            const double centre = law["mean"][c];
            const int digits = &law == &data ? 6 : 3;  // within walls they come from draws
            own = {fmt::format("{:.{}g}", std::abs(centre) > 1e-9 * deviation ? centre : 0, digits),
                   fmt::format("{:.{}g}", deviation, digits)};
        }
        rows.push_back({listed({data["names"][c]}), own[0], mean[0], mean[1], own[1], spread[0], spread[1]});
    }
    if (d > 8) rows.push_back({fmt::format("{} more", d - 4)});
    return table(rows) + withheld;
}

/// A stage's observables, and what it knows of exits.
std::string estimates(const std::string& name, const Json& stage) {
    std::vector<std::pair<std::string, Json>> entries;
    std::string remark;
    const auto add = [&](const std::string& label, const Json& entry) { entries.emplace_back(label, entry); };
    const Json observables = stage.value("observables", Json::object());
    for (const auto& [label, entry] : observables.items()) add(listed({label}), entry);
    if (stage.contains("survival")) {
        add("survival", stage["survival"]);
        add("mean exit time", stage["exit_time"]);
        add("escape rate", stage["escape_rate"]);
        if (stage["survivors"] > 0) {
            remark = paragraph(fmt::format("Moments and observables are those of the {} still inside.{}",
                                           counted(stage["survivors"], "particle"),
                                           is_withheld(stage["exit_time"])
                                               ? ""
                                               : " The mean exit time allows for them, at the escape rate."));
        }
    }
    return estimate_table(name == "reverse" ? "at 0" : "at T", entries) + remark;
}

std::string linear_model(const Json& sde) {
    std::string text;
    for (const auto& [key, label] : {std::pair{"stationary_covariance", "stationary covariance"},
                                     {"reverse_matrix", "reverse matrix"}}) {
        if (is_withheld(sde[key]))
            return text + paragraph(fmt::format("There is no {}: {}.", label,
                                                sde[key]["reason"].get<std::string>()));
        if (sde[key].size() > 6) return "";
        std::vector<Row> rows;
        // Rounding is told from an entry on the scales of the stationary law, so in any units.
        const auto size = [&](std::size_t c) {
            return std::sqrt(sde["stationary_covariance"][c][c].get<double>());
        };
        const double power = std::string_view(key) == "reverse_matrix" ? 1 : -1;
        for (const std::vector<double> entries : sde[key]) {
            std::vector<double> scaled;
            scaled.reserve(entries.size());
            for (const double entry : entries)
                scaled.push_back(entry == 0 ? 0 : std::abs(entry) * std::pow(size(scaled.size()), power));
            rows.push_back({rows.empty() ? label : ""});
            for (std::size_t c = 0; c < entries.size(); ++c)
                rows.back().push_back(
                    fmt::format("{:.6g}", scaled[c] > 1e-12 * std::ranges::max(scaled) ? entries[c] : 0));
        }
        text += table(rows);
    }
    return text;
}

std::string measures(const Json& measure) {
    return measures_text(measure, {"", "", "data", "generated"},
                         measure["standardized"] ? "in std of data" : "");
}

}  // namespace

std::string report_of(const Json& summary) {
    const std::string last =
        summary.contains("reverse") ? "reverse" : (summary.contains("wgan") ? "wgan" : "forward");
    std::string text = "\n";
    for (const char* stage : {"reverse", "forward"}) {
        if (summary.contains(stage) && summary[stage].contains("step_finding"))
            text += paragraph(summary[stage]["step_finding"]) + "\n";
    }
    if (summary.contains(last)) text += moments_table(summary, last);
    for (const char* stage : {"forward", "reverse"}) {
        if (summary.contains(stage)) text += estimates(stage, summary[stage]);
    }
    if (summary.contains("fokker_planck"))
        text += grid_report(summary["fokker_planck"], summary["data"]["names"]);
    if (summary.contains("encode")) {
        text += estimate_table("by the flow, in nats",
                               {{"mean log-likelihood", summary["encode"]["log_likelihood"]},
                                {"KL(data|model)", summary["encode"]["kl"]}});
    }
    if (summary.contains("sde")) text += linear_model(summary["sde"]);
    text += learning_report(summary);
    const Json data = summary.value("data", Json::object());
    if (const double bandwidth = data.value("bandwidth", 0.0); bandwidth > 0) {
        text += paragraph(
            fmt::format("The data here are the table's rows, smoothed with a bandwidth of {}.", bandwidth));
    }
    if (data.value("rows_held_out", 0) > 0) {
        text += paragraph(
            "The data's moments are those of the rows in use. Distances are to the held-out rows, and each "
            "floor is what one part of the table scores against another.");
    }
    for (const char* stage :
         {"forward", "fokker_planck", "train", "score", "encode", "reverse", "bound", "cnp"}) {
        if (!summary.contains(stage)) continue;
        for (const Json& note : summary[stage]["notes"]) text += paragraph(note);
    }
    if (summary.contains("measure_wgan")) {
        text += "\n" + paragraph("The reverse run:") + measures(summary["measure"]) + "\n" +
                paragraph("The WGAN:") + measures(summary["measure_wgan"]);
    } else if (summary.contains("measure")) {
        text += (text.ends_with("\n\n") ? "" : "\n") + measures(summary["measure"]);
    }
    if (summary.contains("bound")) text += bound_report(summary["bound"]);
    return text;
}

}  // namespace driftback
