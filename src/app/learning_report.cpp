#include "app/learning_report.hpp"

#include <fmt/format.h>

#include "app/layout.hpp"
#include "io/text.hpp"

namespace driftback {

namespace {

std::string process_report(const Json& cnp) {
    std::vector<Row> rows = {{"on unseen tasks", "log-likelihood", "RMSE", "coverage of the 95% band"}};
    for (const auto& [prefix, label] : {std::pair<std::string, std::string>{"", "the neural process"},
                                        {"oracle_", "the exact posterior"},
                                        {"prior_", "with no context"}}) {
        if (!cnp.contains(prefix + "rmse")) continue;
        rows.push_back({label});
        for (const char* key : {"log_likelihood", "rmse", "coverage"}) {
            const Json& entry = cnp[prefix + key];
            rows.back().push_back(is_withheld(entry) ? "not finite"
                                                     : with_error(entry["value"], entry["stderr"]));
        }
    }
    return (rows.size() > 1 ? table(rows) : "") +
           (cnp.contains("predictions") ? paragraph(fmt::format("predictions.csv and predictions.h5 have {}.",
                                                                counted(cnp["predictions"], "row")))
                                        : "");
}

}  // namespace

std::string learning_report(const Json& summary) {
    std::string text;
    for (const char* name : {"train", "score"}) {
        if (!summary.contains(name)) continue;
        const Json& network = summary[name];
        text += estimate_table(
            name == std::string("train") ? "the trained score" : "the loaded score",
            {{fmt::format("denoising loss (a Gaussian's is {:.3g})",
                          network["loss_of_gaussian"].get<double>()),
              network["denoising_loss"]},
             {fmt::format("the same on unseen rows (a Gaussian's is {:.3g})",
                          network.value("held_out_loss_of_gaussian", 0.0)),
              network.value("held_out_loss", Json())},
             {"true error J", is_withheld(network["true_error"]) ? Json() : network["true_error"]}});
    }
    for (const char* name : {"train", "wgan"}) {
        const Json stage = summary.value(name, Json::object());
        if (!stage.contains("best_step")) continue;
        text +=
            paragraph(fmt::format(
                "[{}] uses the weights of step {} of {}, which did best on the {} that it kept back.", name,
                stage["best_step"].dump(), stage["steps"].dump(), counted(stage["validation_rows"], "row"))) +
            "\n";
    }
    if (summary.contains("wgan") && summary["wgan"].contains("exact_w1")) {
        const Json& wgan = summary["wgan"];
        text += estimate_table(fmt::format("the WGAN's W1 on {} points", wgan["exact_w1"]["points"].dump()),
                               {{"by the critic, over its Lipschitz constant", wgan["critic_w1"]},
                                {"by the LP", wgan["exact_w1"]}});
    }
    return summary.contains("cnp") ? text + process_report(summary["cnp"]) : text;
}

}  // namespace driftback
