#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "deck/declaring.hpp"
#include "deck/laws.hpp"
#include "deck/sections.hpp"
#include "io/text.hpp"
#include "model/row_split.hpp"

namespace driftback {
namespace {

GaussianProcess::Range read_range(Deck& deck, const std::string& key,
                                  std::optional<GaussianProcess::Range> usual = {}) {
    if (usual) deck.settle(key, {Value::List{{(*usual)[0]}, {(*usual)[1]}}});
    const std::vector<double> ends = deck.numbers(key).values;
    if (ends.size() > 2 || ends.front() > ends.back())
        deck.fail(key, "must be one number, or the least and then the most");
    return {ends.front(), ends.back()};
}

std::vector<std::string> numbered_names(const std::string& name, int count) {
    std::vector<std::string> names(count, name);
    for (int c = 0; c < count && count > 1; ++c) names[c] += std::to_string(c + 1);
    return names;
}

GaussianProcess read_gp(Deck& deck, ProcessLabels& labels) {
    GaussianProcess gp{deck.chosen<GaussianProcess::Kernel>("cnp.kernel", declaring::kernel_names),
                       read_range(deck, "cnp.length_scale"),
                       read_range(deck, "cnp.output_scale"),
                       {},
                       read_range(deck, "cnp.x_range"),
                       deck.number("cnp.noise"),
                       static_cast<int>(deck.count("cnp.x_dimension")),
                       static_cast<int>(deck.count("cnp.y_dimension"))};
    if (gp.x[0] == gp.x[1]) deck.fail("cnp.x_range", "must have two different ends");
    if (gp.kernel == GaussianProcess::Kernel::periodic) {
        gp.period = read_range(deck, "cnp.period", {{0.1, 0.5}});
    } else if (deck.has("cnp.period")) {
        deck.fail("cnp.period", R"(needs kernel = "periodic")");
    }
    labels = {numbered_names("x", gp.x_dimension), numbered_names("y", gp.y_dimension)};
    return gp;
}

PathObservation read_observation(Deck& deck, const Problem& problem, ProcessLabels& labels) {
    const std::vector<std::string>& names = problem.data.names;
    deck.settle("cnp.y", list_of(names));
    labels = {{"t"}, deck.texts("cnp.y")};
    if (problem.dimension() > 256) deck.fail("cnp.tasks", R"(= "paths" takes at most 256 dimensions)");
    PathObservation observation{{}, deck.number("cnp.noise")};
    for (const std::string& name : labels.y) {
        if (!std::ranges::contains(names, name))
            deck.fail("cnp.y",
                      fmt::format("names {}, but the components are {}", quote(name), listed(names)));
        if (name == "t" || std::ranges::count(labels.y, name) > 1)
            deck.fail("cnp.y", fmt::format("would give two columns the name {}", quote(name)));
        observation.components.push_back(static_cast<int>(std::ranges::find(names, name) - names.begin()));
    }
    return observation;
}

double y_reach_of(const SeriesTable& table) {
    Points y = table.y;
    make_table_tasks(table, {}, 0)->y_units.to_model(y);
    return std::abs(std::ranges::max(y.values, {}, [](double value) { return std::abs(value); }));
}

/// Of the series that are not held out, a sixth tell when to stop.
SeriesTable read_series(Deck& deck, CnpSettings& settings) {
    std::vector<std::string> columns = deck.texts("cnp.x");
    const auto width = static_cast<int>(columns.size());
    std::ranges::copy(deck.texts("cnp.y"), std::back_inserter(columns));
    const Table table = read_deck_table(deck, "cnp.file",
                                        {deck.text("cnp.file"), columns, "", deck.flag("cnp.decimal_comma"),
                                         deck.text("cnp.series"), false, width});
    settings.files.push_back({deck.text("cnp.file"), table.description()});
    settings.dates = table.dates;
    settings.labels = {{table.names.begin(), table.names.begin() + width},
                       {table.names.begin() + width, table.names.end()},
                       deck.text("cnp.series")};
    SeriesTable result{Points(0, width), Points(0, table.cloud.points.dimension - width), {}};
    result.x.values = table.cloud.points.columns(0, width);
    result.y.values = table.cloud.points.columns(width, result.y.dimension);
    const Holdout& holdout = settings.labels.holdout = Holdout::of(deck, "cnp.file", table.cloud);

    std::vector<std::pair<double, std::vector<Count>>> lots(table.labels.size());
    for (Count row = 0; row < std::ssize(table.groups); ++row) lots[table.groups[row]].second.push_back(row);
    for (Count k = 0; k < std::ssize(lots); ++k) {
        std::uint64_t content = 0;
        for (const Count row : lots[k].second)
            content += content_of({table.cloud.points[row], table.cloud.points[row + 1]});
        lots[k].first = uniform({static_cast<std::uint64_t>(holdout.seed), Purpose::series_split},
                                holdout.by_position ? k : content);
    }
    const std::size_t lone = std::erase_if(lots, [](const auto& lot) { return lot.second.size() < 2; });
    std::ranges::sort(lots);
    const Count count = std::ssize(lots);
    const Count held = std::max<Count>(2, std::llround(holdout.share * static_cast<double>(count)));
    if (count < held + 3) {
        deck.fail(
            "cnp.series",
            fmt::format(
                "= {} gives {} series of two rows or more. It takes {}: {} to hold out, and 3 to train on",
                quote(settings.labels.series), count, held + 3, held));
    }
    for (Count k = 0; k < count; ++k)
        result.series[k < held ? 2 : (k < held + ceil_div(count - held, 6) ? 1 : 0)].push_back(
            std::move(lots[k].second));
    settings.labels.y_reach = std::max(settings.labels.y_reach, y_reach_of(result));
    settings.notes.push_back(fmt::format(
        "cnp.file has {} series to train on, {} to tell when to stop, and {} held out.{}{}",
        result.series[0].size(), result.series[1].size(), held,
        lone > 0 ? fmt::format(" Left out {} of one row.", lone) : "",
        table.skipped > 0 ? fmt::format(" Skipped {} with a missing value.", counted(table.skipped, "row"))
                          : ""));
    return result;
}

void read_tasks(Deck& deck, const Problem& problem, CnpSettings& settings) {
    const std::string& kind = deck.text("cnp.tasks");
    const bool gp = kind == "gp";
    if (gp) settings.tasks = read_gp(deck, settings.labels);
    if (kind == "paths") settings.tasks = read_observation(deck, problem, settings.labels);
    if (kind == "file") settings.tasks = read_series(deck, settings);

    const auto [least, most] = read_range(deck, "cnp.context_points", {{gp ? 3.0 : 1.0, gp ? 46.0 : 30.0}});
    if (least != std::floor(least) || most != std::floor(most))
        deck.fail("cnp.context_points", "must be whole numbers");
    deck.settle("cnp.points", {std::max<Count>(49, static_cast<Count>(most) + 3)});
    settings.sizes = {static_cast<int>(least), static_cast<int>(most),
                      static_cast<int>(deck.count("cnp.points"))};
    if (settings.sizes.most_points <= most)
        deck.fail("cnp.points", fmt::format("must be above the largest context, {}", most));
    if (kind == "paths" && most >= path_times)
        deck.fail("cnp.context_points",
                  fmt::format("must be below the {} times at which a path is observed", path_times));
    settings.labels.most_context = settings.sizes.most_context;
    settings.test_tasks = deck.count("cnp.test_tasks");

    deck.settle("cnp.steps", {Count{gp ? 100'000 : (kind == "paths" ? 30'000 : 5'000)}});
    deck.settle("cnp.least_std", {gp ? 0.1 : 0.02});
    settings.training =
        read_training(deck, "cnp", static_cast<int>(settings.labels.x.size() + 2 * settings.labels.y.size()));
    settings.aggregate = deck.chosen<Aggregate>("cnp.aggregate", declaring::aggregate_names);
    settings.least_deviation = deck.number("cnp.least_std");
}

}  // namespace

std::unique_ptr<TaskSource> task_source(const CnpSettings& settings, const Problem& problem) {
    if (const auto* gp = std::get_if<GaussianProcess>(&settings.tasks))
        return make_gp_tasks(*gp, settings.sizes, problem.seed);
    if (const auto* table = std::get_if<SeriesTable>(&settings.tasks))
        return make_table_tasks(*table, settings.sizes, problem.seed);
    if (const auto* observation = std::get_if<PathObservation>(&settings.tasks))
        return make_path_tasks(problem.process(), problem.exact_law(), problem.data.units, *observation,
                               settings.sizes);
    return nullptr;
}

CnpSettings read_cnp(Deck& deck, const Problem& problem) {
    CnpSettings settings;
    const bool has_tasks = deck.text("cnp.tasks") != "none";
    if (has_tasks) read_tasks(deck, problem, settings);
    if (deck.has("cnp.path")) {
        auto [model, labels] = read_process_file(deck, settings.labels.holdout);
        if (has_tasks && (labels.x != settings.labels.x || labels.y != settings.labels.y)) {
            deck.fail("cnp.path",
                      fmt::format("predicts {} from {}, but these tasks have {} and {}", listed(labels.y),
                                  listed(labels.x), listed(settings.labels.y), listed(settings.labels.x)));
        }
        settings.saved = std::move(model);
        settings.labels = std::move(labels);
    }
    if (deck.has("cnp.series")) settings.labels.series = deck.text("cnp.series");
    if (!has_tasks && !settings.saved) deck.fail("cnp.tasks", R"(= "none" needs cnp.path, a saved model)");
    if (has_tasks && !deck.has("cnp.context") && !deck.has("cnp.targets")) return settings;
    for (const char* key : {"cnp.context", "cnp.targets"}) {
        if (!deck.has(key))
            deck.fail(key, "is missing: a prediction needs a table of observations and one of targets");
    }
    if (settings.saved) {
        settings.request = read_request(deck, settings, settings.saved->x_units, settings.saved->y_units);
    } else {
        const std::unique_ptr<TaskSource> source = task_source(settings, problem);
        settings.request = read_request(deck, settings, source->x_units, source->y_units);
    }
    return settings;
}

}  // namespace driftback
