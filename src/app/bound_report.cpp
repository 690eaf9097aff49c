#include "app/bound_report.hpp"

#include <fmt/format.h>

#include <vector>

#include "app/layout.hpp"

namespace driftback {
namespace {

std::string briefly(const Json& entry) {
    if (is_withheld(entry)) return "none";
    return fmt::format("{:.4g}", (entry.is_number() ? entry : entry["value"]).get<double>());
}

std::string meaning_of(const Json& bound) {
    const std::string verdict = bound["verdict"];
    if (verdict == "vacuous")
        return fmt::format("the bound is above {}, which second moments give with no theorem",
                           briefly(bound["trivial"]));
    const char* measured = is_withheld(bound["w2"]) ? "Gelbrich's bound" : "the measured W2";
    if (verdict == "violated")
        return fmt::format("{} is above the theorem's bound by more than its floor and all errors", measured);
    if (verdict == "holds")
        return fmt::format("{}{} is not above the bound, allowing for its floor and all errors", measured,
                           is_withheld(bound["w2"]) ? ", which is W2 between Gaussians," : "");
    if (bound["theorem"]["value"] == 0) return "the bound is 0, which no sample can confirm";
    if (is_withheld(bound["w2"]))
        return "with no measured W2 there is only Gelbrich's lower bound, which does not settle it";
    return "the floor and the errors are too large to test the bound. Raise bound.points, particles or "
           "reverse.steps";
}

}  // namespace

std::string bound_report(const Json& bound) {
    if (!bound.contains("proved")) return "";
    std::string text = estimate_table("the audit", {{"the theorem's bound on W2", bound["theorem"]},
                                                    {"the corollary's bound", bound["corollary"]},
                                                    {"W2, measured", bound["w2"]},
                                                    {"Gelbrich's lower bound", bound["gelbrich"]},
                                                    {"the bound on KL", bound["kl"]},
                                                    {"KL, measured", bound["kl_measured"]},
                                                    {"the score loss J", bound["score_loss"]}});
    text += paragraph(
        fmt::format("Verdict: {}; {}. log I(T) is {}, and the offset is {} ({}). L_f: {}. L_s: {}.{}",
                    bound["verdict"].get<std::string>(), meaning_of(bound), briefly(bound["log_i"]),
                    briefly(bound["offset"]), bound["start_distance_kind"].get<std::string>(),
                    bound["l_f"].get<std::string>(), bound["l_s"].get<std::string>(),
                    bound["proved"] ? "" : " The bound rests on estimates, so it is not proved."));
    if (!bound.contains("training")) return text;
    std::vector<Row> rows = {{"after step", "J", "theorem", "corollary", "W2", "Gelbrich", ""}};
    for (const Json& audit : bound["training"]) {
        rows.push_back({audit["step"].dump()});
        for (const char* key : {"score_loss", "theorem", "corollary", "w2", "gelbrich"})
            rows.back().push_back(briefly(audit[key]));
        rows.back().push_back(audit["verdict"]);
    }
    return text + "\n" + table(rows);
}

}  // namespace driftback
