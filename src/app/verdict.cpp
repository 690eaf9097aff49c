#include "app/verdict.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <tuple>

#include "app/layout.hpp"
#include "app/readings.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

std::string capitalised(std::string text) {
    text[0] = static_cast<char>(std::toupper(text[0]));
    return text;
}

std::string percent(double share) {
    return fmt::format("{:.{}f}%", 100 * share, share < 0.095 ? 1 : 0);
}

bool fails_test(const Json& entry) {
    return entry.value("strength", 0.0) > 1;
}

/// A length or a mode that is off comes before other measures, and one that finds a difference before all
/// that do not. Of those that find one the clearest leads, and of the others the finest.
const Entry& leading_entry(const std::vector<Entry>& tested, const Json& measures, int dimension) {
    return *std::ranges::max_element(tested, {}, [&](const Entry& entry) {
        const Json& own = measures[entry.key];
        const double in_w2 = entry.key == "sliced_w2" ? std::sqrt(dimension) : 1;  // it is at most W₂/√d
        const double fineness = entry.metric.length ? -in_w2 * own["resolution"].get<double>() : 0;
        const bool plain = entry.metric.length || (entry.key == "modes" && fails_test(own));
        return std::tuple(fails_test(own), plain, fails_test(own) ? own["strength"].get<double>() : fineness);
    });
}

std::string off_modes(const Json& modes) {
    std::vector<std::string> phrases;
    for (std::size_t k = 0; k < std::min<std::size_t>(3, modes["off"].size()); ++k) {
        const std::size_t mode = modes["off"][k];
        const std::vector<double> mean = modes["off_means"][k];
        const double found = modes["found"][mode];
        const double expected = modes["expected"][mode];
        phrases.push_back(
            fmt::format("mode {}{} is {}, with a share of {} in place of {:.3g}", mode,
                        mean.size() <= 3 ? fmt::format(", at ({:.3g}),", fmt::join(mean, ", ")) : "",
                        found == 0 ? "missing" : (found < expected ? "light" : "heavy"),
                        with_error(found, modes["stderr"][mode]), expected));
    }
    if (modes["off"].size() > 3) phrases.push_back(fmt::format("{} more are off", modes["off"].size() - 3));
    return fmt::format("{} (counting from 0)", fmt::join(phrases, "; "));
}

/// What the leading measure found, and how small a difference it could have seen.
std::string evidence(const Entry& lead, const Json& own) {
    const double resolution = own["resolution"];
    if (lead.key == "modes")
        return fmt::format("{}. A change of {:.2g} in a share could have been seen.",
                           fails_test(own) ? off_modes(own) : "the modes have their shares", resolution);
    std::string text = fmt::format("{} is {}", lead.label, with_error(own["value"], own["stderr"]));
    if (own.contains("floor")) text += fmt::format(", against a floor of {:.3g}", own["floor"].get<double>());
    if (own.contains("excess") && fails_test(own))
        text += fmt::format(", an excess of {}", with_error(own["excess"], own["excess_stderr"]));
    return text + fmt::format(
                      ". It could have seen a difference of {:g}{}.",
                      std::strtod(fmt::format("{:.2g}", resolution).c_str(), nullptr),
                      lead.metric.scope.empty() || lead.key == "column_w1" ? "" : " in " + lead.metric.scope);
}

std::string words_on_copies(const Json& measures, const Sides& sides) {
    if (!measures.value("copies_notable", false)) return "";
    return fmt::format(
        "{} of {} are copies of rows of {}, where unseen rows score {}. A copier can match on every "
        "measure. ",
        percent(measures["copied_share"]), sides.sample, sides.data, percent(measures["chance_share"]));
}

std::string remarks_on(const Json& measures, const std::vector<Entry>& entries) {
    std::string text;
    const bool one_reason = measures.contains("kl_pq") && measures["kl_pq"] == measures["kl_qp"];
    for (const auto& [key, label, metric] : entries) {
        const Json& entry = measures[key];
        if (is_withheld(entry) && !(one_reason && key == "kl_qp")) {
            text += paragraph(fmt::format("{} is withheld: {}.",
                                          one_reason && key == "kl_pq" ? "KL" : capitalised(label),
                                          entry["reason"].get<std::string>()));
        } else if (entry.contains("lumped")) {
            text +=
                paragraph(fmt::format("{} is between clouds that were lumped into cells. That between the "
                                      "particles themselves lies in [{:.6g}, {:.6g}].",
                                      label, entry["lower"].get<double>(), entry["upper"].get<double>()));
        } else if (entry.value("verdict", "") == "below its floor") {
            text += paragraph(label +
                              " is below its floor. That is no better than perfect: it is what samples with "
                              "too little spread do.");
        }
    }
    const Json share = measures.value("copied_share", Json());
    if (is_withheld(share))
        text += paragraph("The share of copies is withheld: " + share["reason"].get<std::string>() + ".");
    return text;
}

/// All of a few modes, or else those that are off.
std::string modes_table(const Json& modes) {
    std::vector<Row> rows = {{"mode", "expected share", "found", ""}};
    for (std::size_t k = 0; k < modes["expected"].size() && rows.size() <= 12; ++k) {
        const bool off = std::ranges::contains(modes["off"], Json(k));
        if (!off && modes["expected"].size() > 12) continue;
        rows.push_back({std::to_string(k), fmt::format("{:.4g}", modes["expected"][k].get<double>()),
                        with_error(modes["found"][k], modes["stderr"][k]), off ? "off" : ""});
    }
    return rows.size() > 1
               ? table(rows)
               : paragraph(fmt::format("All {} modes have their shares.", modes["expected"].size())) + "\n";
}

}  // namespace

void add_verdict(Json& measures, const Sides& sides, int dimension, const std::string& caveat) {
    std::vector<Entry> tested;
    for (const Entry& entry : entries_of(measures, sides.p, sides.q)) {
        if (measures[entry.key].contains("strength")) tested.push_back(entry);
    }
    if (tested.empty()) {
        measures["verdict"] = withheld_json("no measure could be tested");
        return;
    }
    const Entry lead = leading_entry(tested, measures, dimension);
    const bool differs = fails_test(measures[lead.key]);
    std::string text = differs ? fmt::format("{} differ from {}: ", capitalised(sides.sample), sides.data)
                               : fmt::format("No measure tells {} from {}: ", sides.sample, sides.data);
    text += evidence(lead, measures[lead.key]);
    for (const Entry& entry : tested) {
        const Json& own = measures[entry.key];
        if (entry.key == lead.key) continue;
        if (entry.key == "modes" && fails_test(own)) text += fmt::format(" {}.", capitalised(off_modes(own)));
        if (entry.key == "column_w1" && dimension > 1 && fails_test(own))
            text += fmt::format(" The column that differs most clearly is {}.", listed({own["column"]}));
        if (entry.key == "column_w1" && dimension > 1 && !differs)
            text += fmt::format(
                " In a single column, about {:.2g} of its standard deviation could have been seen.",
                own["resolution"].get<double>());
    }
    measures["verdict"] = differs ? "differs" : "matches";
    measures["false_alarm_rate"] = false_alarm_rate;
    measures["leading"] = lead.key;
    measures["finding"] = words_on_copies(measures, sides) + text + caveat;
}

std::string caveat_on_table(const Data& data) {
    if (!data.file || data.held_out || !data.law.is_discrete()) return "";
    return " The table's rows count here as the law itself, which only a copier matches; data.holdout "
           "measures against unseen rows.";
}

std::string measures_text(const Json& measures, const Sides& sides, const std::string& title) {
    const std::vector<Entry> entries = entries_of(measures, sides.p, sides.q);
    std::vector<Row> rows = {{title, "value", "floor", "excess", "points", ""}};
    for (const auto& [key, label, metric] : entries) {
        const Json& entry = measures[key];
        if (is_withheld(entry) || !entry.contains("value")) continue;
        const auto cell = [&](const std::string& name, const char* otherwise) {
            return entry.contains(name) ? with_error(entry[name], entry[name + "_stderr"]) : otherwise;
        };
        rows.push_back({label, with_error(entry["value"], entry["stderr"]), cell("floor", "0"),
                        cell("excess", ""), entry["points"].dump(),
                        entry.value("verdict", "") + (entry.contains("strength") ? "" : " *")});
    }
    if (measures.contains("chance_share")) {
        rows.push_back({"share of copies",
                        with_error(measures["copied_share"], measures["copied_share_stderr"]),
                        with_error(measures["chance_share"], measures["chance_share_stderr"]), "", "",
                        measures["copies_notable"] ? "notable *" : " *"});
    }
    std::string text = rows.size() > 1 ? table(rows) : "";
    if (measures.contains("modes") && !is_withheld(measures["modes"])) text += modes_table(measures["modes"]);
    if (std::ranges::any_of(rows, [](const Row& row) { return row.back().ends_with('*'); }))
        text += paragraph("* It has no part in the verdict.");
    text += remarks_on(measures, entries);
    const Json verdict = measures.value("verdict", Json());
    if (is_withheld(verdict))
        return text + paragraph("There is no verdict: " + verdict["reason"].get<std::string>() + ".");
    if (verdict.is_null()) return text;
    return text + "\n" +
           paragraph(fmt::format("Verdict: {}, with false alarms for at most {:g}% of perfect samplers. {}",
                                 verdict.get<std::string>(), 100 * measures["false_alarm_rate"].get<double>(),
                                 measures["finding"].get<std::string>()));
}

}  // namespace driftback
