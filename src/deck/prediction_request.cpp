#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/errors.hpp"
#include "deck/cnp_settings.hpp"
#include "deck/laws.hpp"
#include "io/dates.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

constexpr int most_context_rows = 1'000'000;

Table read_for(Deck& deck, const std::string& key, std::vector<std::string> columns, CnpSettings& settings) {
    const std::string needed = listed(columns);
    try {
        Table table = read_deck_table(
            deck, key,
            {deck.text(key), std::move(columns), "", deck.flag("cnp.decimal_comma"), settings.labels.series,
             key == "cnp.targets" || deck.text("cnp.tasks") == "file" || !deck.has("cnp.series"),
             static_cast<int>(settings.labels.x.size())});
        if (!settings.files.empty() && table.dates.size() != settings.dates.size()) {
            throw InputError(fmt::format("x must be dates in both or in neither of {} and {}",
                                         settings.files[0].path.string(), deck.text(key)));
        }
        settings.files.push_back({deck.text(key), table.description()});
        settings.dates.clear();
        for (std::size_t c = 0; c < settings.labels.x.size(); ++c) {
            if (std::ranges::contains(table.dates, table.names[c]))
                settings.dates.push_back(settings.labels.x[c]);
        }
        if (table.skipped > 0)
            settings.notes.push_back(
                fmt::format("{}: skipped {} with a missing value.", key, counted(table.skipped, "row")));
        return table;
    } catch (const InputError& error) {
        deck.fail(key, fmt::format("must be a table of {}: {}", needed, error.what()));
    }
}

/// The networks saw x from −2 to 2. Past half of that range again, what they give means nothing.
void check_range(const Deck& deck, const std::string& key, const Points& rows, const Units& units,
                 CnpSettings& settings) {
    for (std::size_t c = 0; c < units.shift.size(); ++c) {
        const auto reach = [&](double x) { return std::abs(x - units.shift[c]) / units.scale[c]; };
        const auto shown = [&](double x) {
            return settings.is_date(c) && std::abs(x) < 1e6 ? date_of_days(std::round(x * 86'400) / 86'400)
                                                            : fmt::format("{:g}", x);
        };
        const double farthest = std::ranges::max(rows.columns(static_cast<int>(c), 1), {}, reach);
        const std::string fact = fmt::format(
            "has {} = {}, {}outside the range that the model is trained on, {} to {}",
            listed({settings.labels.x[c]}), shown(farthest), reach(farthest) > 4 ? "far " : "",
            shown(units.shift[c] - 2 * units.scale[c]), shown(units.shift[c] + 2 * units.scale[c]));
        if (reach(farthest) > 4) deck.fail(key, fact + ". Check the units, or train on a wider range");
        if (reach(farthest) > 2.1)
            settings.notes.push_back(fmt::format("{} {}. Do not trust the band there.", key, fact));
    }
}

/// Such a y is mostly a code for a missing value, or in other units. The band would not show it.
void check_values(const Deck& deck, const Points& context, const Units& units, CnpSettings& settings) {
    const ProcessLabels& labels = settings.labels;
    for (std::size_t c = 0; c < labels.y.size(); ++c) {
        const auto reach = [&](double y) {
            return std::abs(y - units.shift[c]) / units.scale[c] / labels.y_reach;
        };
        const double farthest =
            std::ranges::max(context.columns(static_cast<int>(labels.x.size() + c), 1), {}, reach);
        if (reach(farthest) <= 1.2) continue;
        const std::string fact = fmt::format("has {} = {:g}, but the model is trained on {:.4g} ± {:.3g}",
                                             listed({labels.y[c]}), farthest, units.shift[c], units.scale[c]);
        if (reach(farthest) > 4)
            deck.fail("cnp.context", fact + ". Check the units, and leave missing values empty");
        settings.notes.push_back(fmt::format("cnp.context {}. Do not trust the band.", fact));
    }
}

bool repeats_an_x(const Task& task) {
    return distinct(equally_weighted(task.x)).points.size() < task.x.size();
}

}  // namespace

PredictionRequest read_request(Deck& deck, CnpSettings& settings, const Units& x_units,
                               const Units& y_units) {
    const ProcessLabels& labels = settings.labels;
    const auto width = static_cast<int>(labels.x.size());
    std::vector<std::string> columns = labels.x;
    columns.insert(columns.end(), labels.y.begin(), labels.y.end());
    const Table context = read_for(deck, "cnp.context", columns, settings);
    const Table targets = read_for(deck, "cnp.targets", labels.x, settings);
    if (context.cloud.points.size() > most_context_rows)
        deck.fail("cnp.context", fmt::format("may have at most {} rows", most_context_rows));
    check_range(deck, "cnp.context", context.cloud.points, x_units, settings);
    check_range(deck, "cnp.targets", targets.cloud.points, x_units, settings);
    check_values(deck, context.cloud.points, y_units, settings);

    PredictionRequest request{{}, context.labels, {}};
    request.tasks.resize(std::max<std::size_t>(1, context.labels.size()),
                         {Points(0, width), Points(0, static_cast<int>(labels.y.size()))});
    for (Count i = 0; i < context.cloud.points.size(); ++i) {
        Task& task = request.tasks[context.groups.empty() ? 0 : context.groups[i]];
        task.x.append(context.cloud.points[i]);
        task.y.append(context.cloud.points[i] + width);
        ++task.context;
    }
    if (const int most = std::ranges::max(request.tasks, {}, &Task::context).context;
        most > labels.most_context)
        settings.notes.push_back(fmt::format(
            "cnp.context has {} points, but the model is trained on at most {}.", most, labels.most_context));
    if (context.labels.empty() && repeats_an_x(request.tasks[0]))
        settings.notes.emplace_back(
            "cnp.context repeats an x, and is taken as one series. If it holds several, set cnp.series to "
            "the "
            "column that names them.");

    const auto ask = [&](int index, Count row) {
        request.rows.emplace_back(index, request.tasks[index].targets().count);
        request.tasks[index].x.append(targets.cloud.points[row]);
    };
    if (targets.labels.empty() ||
        (context.labels.empty() && targets.labels.size() == 1)) {  // the same targets for each
        if (std::ssize(request.tasks) * targets.cloud.points.size() > max_table_numbers / 8)
            deck.fail("cnp.targets", "has too many rows to repeat for each series");
        for (int index = 0; index < std::ssize(request.tasks); ++index) {
            for (Count row = 0; row < targets.cloud.points.size(); ++row) ask(index, row);
        }
        return request;
    }
    if (context.labels.empty())
        deck.fail("cnp.context", fmt::format("lacks the column {}, by which cnp.targets names several series",
                                             quote(labels.series)));
    std::map<std::string, int> places;
    for (const std::string& label : context.labels)
        places.emplace(plain_label(label), static_cast<int>(places.size()));
    for (Count row = 0; row < targets.cloud.points.size(); ++row) {
        const std::string& label = targets.labels[targets.groups[row]];
        const auto place = places.find(plain_label(label));
        if (place == places.end())
            deck.fail("cnp.context", fmt::format("is empty for the series {} of cnp.targets. It has: {}",
                                                 quote(label), listed(context.labels)));
        ask(place->second, row);
    }
    return request;
}

}  // namespace driftback
