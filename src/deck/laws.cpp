#include "deck/laws.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/streams.hpp"
#include "io/table.hpp"
#include "io/text.hpp"
#include "parallel/digest.hpp"

namespace driftback {
namespace {

Data typed_data(Deck& deck, const std::string& section) {
    Mixture law = typed_law(deck, section);
    const int d = law.dimension();
    return {std::move(law), {}, Units::identity(d), default_names(d), {}};
}

Table read_named_table(Deck& deck, const std::string& section) {
    TableRequest request{deck.text(section + ".path"), {}, {}, deck.flag(section + ".decimal_comma")};
    if (deck.has(section + ".columns")) request.columns = deck.texts(section + ".columns");
    if (deck.has(section + ".weights")) request.weights = deck.text(section + ".weights");
    Table table = read_deck_table(deck, section + ".path", request);
    deck.settle(section + ".columns", list_of(table.names));
    return table;
}

FileSummary summary_of(const Deck& deck, const std::string& section, const Table& table) {
    return {deck.text(section + ".path"),       table.names,   table.left_out,
            std::ssize(table.cloud.weights),    table.skipped, 0,
            deck.number(section + ".bandwidth")};
}

/// A mode for each distinct row, as wide as `bandwidth` times each column's standard deviation.
Mixture smoothed(Cloud rows, const Units& columns, double bandwidth) {
    const int d = rows.points.dimension;
    Mixture law{std::move(rows.weights), std::move(rows.points), Points(1, d), Points(0, d)};
    for (int c = 0; c < d; ++c) law.variances[0][c] = std::pow(bandwidth * columns.scale[c], 2);
    return law;
}

/// Moves a random `count` of the rows to the result.
Cloud hold_out(Cloud& rows, Count count, std::uint64_t seed) {
    std::vector<std::pair<double, Count>> lots(rows.weights.size());
    for (Count i = 0; i < std::ssize(lots); ++i) lots[i] = {uniform({seed, Purpose::holdout}, i), i};
    std::ranges::sort(lots);
    Cloud held{Points(0, rows.points.dimension), {}};
    for (Count k = 0; k < count; ++k) {
        held.points.append(rows.points[lots[k].second]);
        held.weights.push_back(std::exchange(rows.weights[lots[k].second], 0));
    }
    return held;
}

}  // namespace

Table read_deck_table(Deck& deck, const std::string& key, const TableRequest& request) {
    Table table = read_table(request);
    if (std::ranges::any_of(table.cloud.points.values, [](double x) { return std::abs(x) > 1e150; })) {
        deck.fail(key, "holds a number beyond 1e150, whose square overflows");
    }
    const auto digest = [](const std::vector<double>& values) {
        return hash_of(std::as_bytes(std::span(values)));
    };
    deck.set_contents(key, digest(table.cloud.points.values) + digest(table.cloud.weights) +
                               (table.groups.empty() ? "" : hash_of(std::as_bytes(std::span(table.groups)))));
    return table;
}

std::pair<Points, FileSummary> read_points(Deck& deck, const std::string& key, const Data& data) {
    Table table = read_deck_table(
        deck, key, {deck.text(key), data.names, {}, data.file && deck.flag("data.decimal_comma")});
    data.units.to_model(table.cloud.points);
    FileSummary file{deck.text(key), table.names, {}, table.cloud.points.size(), table.skipped};
    return {std::move(table.cloud.points), std::move(file)};
}

Data read_data(Deck& deck) {
    if (deck.text("data.kind") != "file") return typed_data(deck, "data");
    Table table = read_named_table(deck, "data");
    Cloud rows = distinct(table.cloud);
    const Units columns = Units::standardising(rows);
    const double bandwidth = deck.number("data.bandwidth");

    deck.settle("data.standardize", {!deck.has("sde") || (deck.text("sde.kind") != "linear" &&
                                                          deck.text("sde.kind") != "formula")});
    Data data;
    data.names = table.names;
    data.units = deck.flag("data.standardize") ? columns : Units::identity(rows.points.dimension);
    data.file = summary_of(deck, "data", table);
    data.holdout = Holdout::of(deck, "data.path");
    if (data.holdout.share > 0) {
        data.file->held_out = std::llround(data.holdout.share * static_cast<double>(data.file->rows));
        const Cloud held = hold_out(table.cloud, data.file->held_out, data.holdout.seed);
        if (held.weights.empty() || std::ranges::max(held.weights) == 0 ||
            std::ranges::max(table.cloud.weights) == 0) {
            deck.fail("data.holdout",
                      fmt::format("leaves one side with none of the {} rows", data.file->rows));
        }
        data.held_out = data.units.to_model(smoothed(distinct(held), columns, bandwidth));
        rows = distinct(table.cloud);
    }
    data.law = data.units.to_model(smoothed(std::move(rows), columns, bandwidth));
    return data;
}

Data read_prior(Deck& deck, const Data& data) {
    const std::string section = "reverse.prior";
    const auto require_dimension = [&](int dimension) {
        if (dimension == data.law.dimension()) return;
        deck.fail(section,
                  fmt::format("has dimension {}, but the data have {}", dimension, data.law.dimension()));
    };
    if (deck.text(section + ".kind") != "file") {
        Data prior = typed_data(deck, section);
        require_dimension(prior.law.dimension());
        return prior;
    }
    const Table table = read_named_table(deck, section);
    require_dimension(table.cloud.points.dimension);
    if (table.names != data.names && std::ranges::is_permutation(table.names, data.names)) {
        deck.fail(section + ".columns", "must be in the order of the data's: " + listed(data.names));
    }
    const Cloud rows = distinct(table.cloud);
    return {
        data.units.to_model(smoothed(rows, Units::standardising(rows), deck.number(section + ".bandwidth"))),
        {},
        data.units,
        table.names,
        summary_of(deck, section, table)};
}

}  // namespace driftback
