#include "app/readings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/text.hpp"

namespace driftback {
namespace {

Json json_of_kl(const Estimate& estimate, const std::optional<Estimate>& floor, const Divergences& kl) {
    Json json = json_of(estimate);
    if (is_withheld(json)) return json;
    if (floor) {
        if (is_withheld(json_of(*floor))) return withheld_json("its floor does not exist");
        // KL is no length, so its floor adds to it, and not to its square.
        const double error = std::hypot(estimate.error, floor->error);
        const double excess = std::max(0.0, estimate.value - floor->value);
        json.update({{"floor", floor->value},
                     {"floor_stderr", floor->error},
                     {"excess", excess},
                     {"excess_stderr", error},
                     {"verdict", excess > 3 * error ? "above its floor" : "at its floor"}});
    }
    json["points"] = kl.points;
    if (!kl.critical || estimate.error == 0) return json;
    const double resolution = *kl.critical * estimate.error;
    json.update({{"resolution", resolution},
                 {"strength", std::sqrt(std::max(0.0, estimate.value) / resolution)},
                 {"verdict", estimate.value > resolution ? "above zero" : "at zero"}});
    return json;
}

Json json_of_modes(const ModeShares& shares, const Mixture& law) {
    Json json = {{"expected", shares.expected}, {"found", Json::array()}, {"stderr", Json::array()}};
    for (const Estimate& share : shares.found) {
        json["found"].push_back(share.value);
        json["stderr"].push_back(to_three_digits(share.error));
    }
    json.update({{"off", shares.off},
                 {"off_means", json_of(rows_of(law.means, shares.off))},
                 {"points", shares.points},
                 {"resolution", shares.resolution},
                 {"strength", shares.strength},
                 {"verdict", shares.off.empty() ? "as expected" : "off"}});
    return json;
}

void add_copies(Json& measures, const Copies& copies) {
    if (!copies.share.exists()) {
        measures["copied_share"] = json_of(copies.share);
        return;
    }
    measures.update({{"copied_share", copies.share.value},
                     {"copied_share_stderr", copies.share.error},
                     {"chance_share", copies.by_chance.value},
                     {"chance_share_stderr", copies.by_chance.error},
                     {"copies_notable", copies.notable()}});
}

}  // namespace

void add_reading(Json& measures, const Metric& metric, const Reading& reading, const Comparison& comparison,
                 const std::vector<std::string>& names) {
    if (const auto* distance = std::get_if<Distance>(&reading)) {
        Json& entry = measures[metric.name == "copies" ? "copied_share" : metric.name] = json_of(*distance);
        if (distance->column && !is_withheld(entry)) entry["column"] = names[*distance->column];
    } else if (const auto* kl = std::get_if<Divergences>(&reading)) {
        measures["kl_pq"] = json_of_kl(kl->pq, kl->floor_pq, *kl);
        measures["kl_qp"] = json_of_kl(kl->qp, kl->floor_qp, *kl);
    } else if (const auto* shares = std::get_if<ModeShares>(&reading)) {
        measures[metric.name] = json_of_modes(*shares, *comparison.reference.mixture());
    } else {
        add_copies(measures, std::get<Copies>(reading));
    }
}

std::vector<Entry> entries_of(const Json& measures, const std::string& p, const std::string& q) {
    std::vector<Entry> entries;
    for (const Metric& metric : metrics()) {
        if (metric.name == "kl" && measures.contains("kl_pq")) {
            entries.push_back({"kl_pq", fmt::format("KL({}|{})", p, q), metric});
            entries.push_back({"kl_qp", fmt::format("KL({}|{})", q, p), metric});
        } else if (measures.contains(metric.name)) {
            const std::string_view any = "a column";
            std::string label = metric.label;
            if (measures[metric.name].contains("column"))
                label.replace(label.find(any), any.size(), listed({measures[metric.name]["column"]}));
            entries.push_back({metric.name, label, metric});
        }
    }
    return entries;
}

}  // namespace driftback
