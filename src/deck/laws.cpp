#include "deck/laws.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/streams.hpp"
#include "io/table.hpp"
#include "io/text.hpp"
#include "metrics/table.hpp"
#include "model/row_split.hpp"
#include "parallel/digest.hpp"

namespace driftback {
namespace {

/// By default a table with fewer distinct rows is taken for a discrete law, which is to be learned as it is.
constexpr Count fewest_validated_rows = 12;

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
    return {deck.text(section + ".path"),
            table.description(),
            std::ssize(table.cloud.weights),
            table.skipped,
            0,
            deck.number(section + ".bandwidth")};
}

/// A mode for each distinct row, as wide as `bandwidth` times each column's standard deviation.
Mixture smoothed(Cloud rows, const Units& columns, double bandwidth) {
    const int d = rows.points.dimension;
    Mixture law{std::move(rows.weights), std::move(rows.points), Points(1, d), Points(0, d)};
    for (int c = 0; c < d; ++c) law.variances[0][c] = std::pow(bandwidth * columns.scale[c], 2);
    return law;
}

std::vector<double> lots_of(const Cloud& rows, const Holdout& holdout) {
    const Stream stream{static_cast<std::uint64_t>(holdout.seed), Purpose::holdout};
    if (!holdout.by_position) return lots_by_content(rows, stream);
    std::vector<double> lots(rows.weights.size());
    for (Count i = 0; i < std::ssize(lots); ++i) lots[i] = uniform(stream, i);
    return lots;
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
    FileSummary file{deck.text(key), table.description(), table.cloud.points.size(), table.skipped};
    return {std::move(table.cloud.points), std::move(file)};
}

Data read_data(Deck& deck) {
    if (deck.text("data.kind") != "file") return typed_data(deck, "data");
    Table table = read_named_table(deck, "data");
    Data data;
    Cloud rows = distinct(table.cloud, &data.places);
    const Units columns = Units::standardising(rows);
    const double bandwidth = deck.number("data.bandwidth");

    deck.settle("data.standardize", {!deck.has("sde") || (deck.text("sde.kind") != "linear" &&
                                                          deck.text("sde.kind") != "formula")});
    data.names = table.names;
    data.units = deck.flag("data.standardize") ? columns : Units::identity(rows.points.dimension);
    data.file = summary_of(deck, "data", table);
    data.holdout = Holdout::of(deck, "data.path", table.cloud);
    const auto law_of = [&](Cloud cloud) {
        return data.units.to_model(smoothed(std::move(cloud), columns, bandwidth));
    };
    if (data.holdout.share > 0) {
        RowSplit split = split_rows(table.cloud, lots_of(table.cloud, data.holdout),
                                    std::llround(data.holdout.share * static_cast<double>(data.file->rows)));
        if (!split.has_both_sides())
            deck.fail("data.holdout",
                      fmt::format("leaves one side with none of the {} rows", data.file->rows));
        data.file->held_out = std::ssize(split.held_rows);
        data.held_out = law_of(split.held());
        data.held_lots = split.held_lots;
        data.lots = law_of(std::move(split.lots));
        for (const Count row : split.held_rows) table.cloud.weights[row] = 0;
        rows = distinct(table.cloud, &data.places);
    }
    data.law = law_of(std::move(rows));
    return data;
}

std::unique_ptr<Reference> reference_of(const Data& data, const Confinement& walls, std::uint64_t seed) {
    if (data.lots) return held_out_reference(*data.lots, data.held_lots, seed, walls);
    return data.file ? table_reference(data.law, seed, walls) : law_reference(data.law, seed, walls);
}

Units distance_units(const Data& data, const Reference& reference, bool standardize) {
    Units units = data.units;
    std::ranges::fill(units.shift, 0);  // distances ignore it, and are more accurate without
    return standardize ? standard_units(reference, units) : units;
}

std::optional<Validation> read_validation(Deck& deck, const std::string& section, const Data& data) {
    const std::string key = section + ".validation";
    if (!data.file) {
        if (deck.has(key) && deck.number(key) > 0) deck.fail(key, "needs a table as the data");
        return std::nullopt;
    }
    std::vector<double> repeats(data.law.modes());
    for (const Count mode : data.places) {
        if (mode >= 0) ++repeats[mode];
    }
    Cloud rows{Points(0, data.law.dimension()), {}};
    for (const Count mode : data.places) {
        if (mode < 0) continue;
        rows.points.append(data.law.means[mode]);
        rows.weights.push_back(data.law.weights[mode] / repeats[mode]);
    }
    const auto total = static_cast<double>(rows.weights.size());
    const double usual = data.law.modes() < fewest_validated_rows ? 0 : std::min(0.15, 2000 / total);
    deck.settle(key, {std::ceil(1e4 * usual - 1e-6) / 1e4});
    if (deck.number(key) == 0) return std::nullopt;
    const RowSplit split = split_rows(
        rows,
        lots_by_content(rows, {static_cast<std::uint64_t>(data.holdout.seed), Purpose::validation_rows}),
        std::llround(deck.number(key) * total));
    if (!split.has_both_sides())
        deck.fail(key, fmt::format("leaves one side with none of the {} rows", total));
    const auto law_of = [&](Cloud cloud) {
        return Mixture{std::move(cloud.weights), std::move(cloud.points), data.law.variances, data.law.axes};
    };
    Mixture training = law_of(split.rest());
    return Validation{std::move(training), law_of(split.held()), std::ssize(split.held_rows)};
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
