#include "app/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "io/text.hpp"

namespace driftback {
namespace {

using Row = std::vector<std::string>;

struct Metric {
    const char* key;
    const char* label;
};

constexpr std::array<Metric, 6> metrics = {{{"w2", "W2"},
                                            {"w1", "W1"},
                                            {"sliced_w2", "sliced W2"},
                                            {"gelbrich", "Gelbrich bound"},
                                            {"kl_pq", "KL(data|generated)"},
                                            {"kl_qp", "KL(generated|data)"}}};

std::string table(const std::vector<Row>& rows) {
    std::vector<std::size_t> widths(rows[0].size());
    for (const Row& row : rows) {
        for (std::size_t c = 0; c < row.size(); ++c) widths[c] = std::max(widths[c], row[c].size());
    }
    std::string text;
    for (const Row& row : rows) {
        for (std::size_t c = 0; c < row.size(); ++c) text += fmt::format("{:<{}}", row[c], widths[c] + 3);
        text.replace(text.find_last_not_of(' ') + 1, std::string::npos, "\n");
    }
    return text + "\n";
}

/// The value to the second digit of its error.
std::string with_error(double value, double error) {
    if (error == 0) return fmt::format("{:.6g}", value);
    const int decimals = 1 - static_cast<int>(std::floor(std::log10(error)));
    if (decimals >= 0 && decimals <= 8) return fmt::format("{0:.{2}f} ± {1:.{2}f}", value, error, decimals);
    const int digits =
        decimals + 1 + static_cast<int>(std::floor(std::log10(std::max(std::abs(value), error))));
    return fmt::format("{:.{}g} ± {:.2g}", value, std::min(digits, 15), error);
}

/// Folded at spaces to fit a terminal.
std::string paragraph(std::string text) {
    constexpr std::size_t width = 100;
    for (std::size_t start = 0; text.size() - start > width;) {
        const std::size_t space = text.rfind(' ', start + width);
        if (space == std::string::npos || space < start) break;
        text[space] = '\n';
        start = space + 1;
    }
    return text + "\n";
}

std::string moments_table(const Json& summary, const std::string& stage) {
    const Json& data = summary["data"];
    const Json& last = summary[stage];
    const std::size_t d = data["dimension"];
    for (const char* key : {"mean", "mean_stderr", "covariance", "covariance_stderr"}) {
        if (is_withheld(last[key]) || is_withheld(data["std"])) return "";
    }
    const std::string label = stage == "forward" ? "at T" : "generated";
    std::vector<Row> rows = {{"", "mean of data", "mean " + label, "std of data", "std " + label}};
    for (std::size_t c = 0; c < std::min<std::size_t>(d, d <= 8 ? 8 : 4); ++c) {
        const double deviation = std::sqrt(last["covariance"][c][c].get<double>());
        const double error =
            deviation > 0 ? last["covariance_stderr"][c][c].get<double>() / (2 * deviation) : 0;
        const double spread = data["std"][c];
        const double mean = data["mean"][c];
        rows.push_back({listed({data["names"][c]}),
                        fmt::format("{:.6g}", std::abs(mean) > 1e-9 * spread ? mean : 0),
                        with_error(last["mean"][c], last["mean_stderr"][c]), fmt::format("{:.6g}", spread),
                        with_error(deviation, error)});
    }
    if (d > 8) rows.push_back({fmt::format("{} more", d - 4)});
    return table(rows);
}

std::string verdict_of(const Json& entry) {
    if (entry.contains("verdict")) return entry["verdict"];
    return entry["value"].get<double>() > 3 * entry["stderr"].get<double>() ? "above zero" : "at zero";
}

std::string finding(const std::vector<std::string>& above, const std::vector<std::string>& level,
                    const std::vector<std::string>& below) {
    std::string text;
    if (!above.empty()) {
        text = fmt::format(
            "The generated ensemble differs from the data: a perfect sampler would score lower on {}.",
            fmt::join(above, ", "));
        if (!level.empty())
            text += fmt::format(" The difference is too small for {} to resolve.", fmt::join(level, ", "));
    } else if (below.empty() && !level.empty()) {
        text =
            "No measure stands above its floor: at these sample sizes the run scores as a perfect sampler "
            "would.";
    }
    if (!below.empty()) {
        text += fmt::format(
            "{}A perfect sampler would score higher on {}. That is no better than perfect: it is what "
            "samples with too little spread do.",
            text.empty() ? "" : " ", fmt::join(below, ", "));
    }
    return text.empty() ? "" : paragraph(text);
}

std::string measures(const Json& measure) {
    std::vector<Row> rows = {
        {measure["standardized"] ? "in std of data" : "", "value", "floor", "points", ""}};
    std::vector<std::string> above;
    std::vector<std::string> level;
    std::vector<std::string> below;
    std::string withheld;
    for (const auto [key, label] : metrics) {
        if (!measure.contains(key)) continue;
        const Json& entry = measure[key];
        if (is_withheld(entry)) {
            const bool both = std::string_view(key).starts_with("kl") && measure["kl_pq"] == measure["kl_qp"];
            if (both && std::string_view(key) == "kl_qp") continue;
            withheld += paragraph(
                fmt::format("{} is withheld: {}.", both ? "KL" : label, entry["reason"].get<std::string>()));
            continue;
        }
        const std::string verdict = verdict_of(entry);
        rows.push_back({label, with_error(entry["value"], entry["stderr"]),
                        entry.contains("floor") ? with_error(entry["floor"], entry["floor_stderr"]) : "0",
                        entry["points"].dump(), verdict});
        (verdict.starts_with("above") ? above : (verdict.starts_with("at") ? level : below))
            .emplace_back(label);
    }
    std::string text = (rows.size() > 1 ? table(rows) : "") + finding(above, level, below) + withheld;
    const Json share = measure.value("copied_share", Json());
    if (is_withheld(share))
        text += paragraph("The share of copies is withheld: " + share["reason"].get<std::string>() + ".");
    if (share.is_number() && share > 0.5) {
        text += paragraph(fmt::format("About {:.0f}% of the samples are copies of the table's rows.",
                                      100 * share.get<double>()));
    }
    return text;
}

}  // namespace

std::string report_of(const Json& summary) {
    const std::string last = summary.contains("reverse") ? "reverse" : "forward";
    std::string text = "\n" + moments_table(summary, last);
    if (summary.contains("measure")) text += measures(summary["measure"]);
    if (const double bandwidth = summary["data"].value("bandwidth", 0.0); bandwidth > 0) {
        text += paragraph(
            fmt::format("The data here are the table's rows, smoothed with a bandwidth of {}.", bandwidth));
    }
    if (summary["data"].value("rows_held_out", 0) > 0) {
        text += paragraph(
            "The data's moments are those of the rows in use. Distances are to the held-out rows, and each "
            "floor is "
            "what the rows in use score against them.");
    }
    for (const char* stage : {"forward", "reverse"}) {
        if (!summary.contains(stage)) continue;
        for (const Json& note : summary[stage]["notes"]) text += paragraph(note);
    }
    return text;
}

}  // namespace driftback
