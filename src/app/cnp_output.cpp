#include "app/cnp_output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/dates.hpp"
#include "io/export.hpp"

namespace driftback {
namespace {

void add_context(const PredictionRequest& request, Labelled& arrays) {
    Points x(0, request.tasks[0].x.dimension);
    Points y(0, request.tasks[0].y.dimension);
    std::vector<std::string> names;
    for (std::size_t k = 0; k < request.tasks.size(); ++k) {
        for (int i = 0; i < request.tasks[k].context; ++i) {
            x.append(request.tasks[k].x[i]);
            y.append(request.tasks[k].y[i]);
            if (!request.series.empty()) names.push_back(request.series[k]);
        }
    }
    arrays.dimensions.push_back({"observation", x.size()});
    if (!names.empty()) arrays.dimensions.back().coordinate = names;
    arrays.variables.push_back({"context_x", {"observation", "input"}, x.values});
    arrays.variables.push_back({"context_y", {"observation", "component"}, y.values});
}

}  // namespace

void add_scores(const ProcessScores& scores, StageResult& result) {
    std::vector<double> sizes(scores.model.rmse_by_context.size());
    std::iota(sizes.begin(), sizes.end(), 1);
    result.series->dimensions.push_back({"context", sizes});
    const auto add = [&](const std::string& prefix, const BandScores& own) {
        result.summary[prefix + "log_likelihood"] = json_of(own.log_likelihood);
        result.summary[prefix + "rmse"] = json_of(own.rmse);
        result.summary[prefix + "coverage"] = json_of(own.coverage);
        result.series->variables.push_back(
            {prefix + "log_likelihood", {"context"}, own.log_likelihood_by_context});
        result.series->variables.push_back({prefix + "rmse", {"context"}, own.rmse_by_context});
    };
    add("", scores.model);
    add("prior_", scores.prior);
    if (scores.oracle) return add("oracle_", *scores.oracle);
    result.summary["oracle_log_likelihood"] =
        json_of(Estimate::withheld("the exact posterior is known only for a Gaussian process, or a linear "
                                   "SDE with up to 64 modes and 8 dimensions"));
}

void add_examples(const NeuralProcess& model, const TaskSource& source, const ProcessLabels& labels,
                  Labelled& series) {
    if (labels.x.size() != 1) return;
    std::vector<Task> tasks(6);
    for (Count id = 0; id < std::ssize(tasks); ++id) tasks[id] = source.draw(Split::picture, id);
    const std::vector<Band> bands = model.predict(tasks);
    Count points = 0;
    for (const Task& task : tasks) points = std::max(points, task.x.size());

    std::map<std::string, std::vector<double>> arrays;
    for (std::size_t k = 0; k < tasks.size(); ++k) {
        const Task& task = tasks[k];
        const auto put = [&](const std::string& name, const Points& rows, Count first) {
            std::vector<double>& values = arrays["example_" + name];
            values.resize((k + 1) * points * rows.dimension, NAN);
            std::ranges::copy(rows.values, values.end() - (points - first) * rows.dimension);
        };
        put("x", task.x, 0);
        put("y", task.y, 0);
        put("mean", bands[k].mean, task.context);
        put("std", bands[k].deviation, task.context);
        if (const std::optional<Band> exact = source.oracle(task, true)) {
            put("oracle_mean", exact->mean, task.context);
            put("oracle_std", exact->deviation, task.context);
        }
    }
    series.dimensions.insert(series.dimensions.end(),
                             {{"example", std::ssize(tasks)}, {"point", points}, {"component", labels.y}});
    for (auto& [name, values] : arrays) {
        series.variables.push_back({name, {"example", "point", "component"}, std::move(values)});
        if (name == "example_x") series.variables.back().dimensions.pop_back();
    }
}

void add_predictions(const NeuralProcess& model, const CnpSettings& settings, StageResult& result) {
    const auto& [tasks, series, rows] = *settings.request;
    const ProcessLabels& labels = settings.labels;
    const std::vector<Band> bands = model.predict(tasks);
    std::vector<std::string> header;
    if (!series.empty()) header.push_back(header_cell(labels.series));
    for (const std::string& name : labels.x) header.push_back(header_cell(name));
    for (const std::string& name : labels.y)
        header.insert(header.end(), {header_cell(name + "_mean"), header_cell(name + "_std")});
    std::string text = fmt::format("{}\n", fmt::join(header, ","));

    Points x(0, tasks[0].x.dimension);
    Band all{Points(0, tasks[0].y.dimension), Points(0, tasks[0].y.dimension)};
    std::vector<std::string> names;
    for (const auto& [task, target] : rows) {
        x.append(tasks[task].x[tasks[task].context + target]);
        all.mean.append(bands[task].mean[target]);
        all.deviation.append(bands[task].deviation[target]);
        if (!series.empty()) text += header_cell(names.emplace_back(series[task])) + ",";
        for (int c = 0; c < x.dimension; ++c) {
            const double value = x[x.size() - 1][c];
            text +=
                (c > 0 ? "," : "") + (settings.is_date(c) ? date_of_days(value) : fmt::format("{}", value));
        }
        for (int c = 0; c < all.mean.dimension; ++c)
            text += fmt::format(",{},{}", bands[task].mean[target][c], bands[task].deviation[target][c]);
        text += '\n';
    }
    Labelled arrays{{{"target", x.size()}, {"input", labels.x}, {"component", labels.y}},
                    {{"x", {"target", "input"}, x.values},
                     {"mean", {"target", "component"}, all.mean.values},
                     {"std", {"target", "component"}, all.deviation.values}}};
    if (!series.empty()) arrays.dimensions[0].coordinate = names;
    add_context(*settings.request, arrays);
    result.summary["predictions"] = x.size();
    result.files["predictions.csv"] = std::move(text);
    result.files["predictions.h5"] = std::move(arrays);
}

}  // namespace driftback
