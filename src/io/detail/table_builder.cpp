#include "io/detail/table_builder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/errors.hpp"
#include "io/text.hpp"

namespace driftback::detail {
namespace {

/// pandas leaves its index without a name, and reads that back as "Unnamed: 0".
bool is_nameless(const Column& column) {
    return column.name.empty() || column.name.starts_with("Unnamed: ");
}

std::string as_left_out(const Column& column, int index) {
    const std::string name = column.name.empty() ? fmt::format("column {}", index + 1) : column.name;
    if (column.kind == Column::Kind::counter) return name + " (counts the rows)";
    if (column.kind == Column::Kind::empty) return name + " (empty)";
    return column.name.empty() ? name + " (no name)" : name;
}

}  // namespace

int columns_of_shape(const TableRequest& request, const std::vector<Count>& shape) {
    if (shape.size() == 1) return 1;
    if (shape.size() == 2 && shape[1] >= 1 && shape[1] <= max_dimension) return static_cast<int>(shape[1]);
    throw InputError(
        fmt::format("{}: has shape ({}); it must be (rows) or (rows, columns), with 1 to {} columns",
                    request.path.string(), fmt::join(shape, ","), max_dimension));
}

TableBuilder::TableBuilder(const TableRequest& request, const std::vector<Column>& columns, std::string unit)
    : path_(request.path), unit_(std::move(unit)) {
    for (const Column& column : columns) header_.push_back(column.name);
    const int weights = request.weights.empty() ? -1 : find(request.weights, !request.lenient);
    table_.weighted = weights >= 0;
    if (!request.labels.empty()) label_column_ = find(request.labels, !request.lenient);
    for (const std::string& name : request.columns) needed_.push_back(find(name));
    const auto is_free = [&](int c) { return c != weights && c != label_column_; };
    for (const Column::Kind kind : {Column::Kind::numbers, Column::Kind::counter}) {
        if (!needed_.empty()) break;
        for (int c = 0; c < std::ssize(columns); ++c) {
            if (is_free(c) && columns[c].kind == kind && !is_nameless(columns[c])) needed_.push_back(c);
        }
    }
    const std::set<int> taken(needed_.begin(), needed_.end());
    for (int c = 0; c < std::ssize(columns); ++c) {
        const bool is_there = !columns[c].name.empty() || columns[c].kind != Column::Kind::empty;
        if (is_there && is_free(c) && !taken.contains(c))
            table_.left_out.push_back(as_left_out(columns[c], c));
    }
    if (needed_.empty()) fail("has no column of numbers");
    if (needed_.size() > max_dimension) {
        fail(fmt::format("has {} columns of numbers; the limit is {}", needed_.size(), max_dimension));
    }
    std::set<std::string> seen;
    for (const int c : needed_) {
        if (!seen.insert(header_[c]).second)
            fail(fmt::format("two of the chosen columns are named {}", quote(header_[c])));
        if (!is_utf8(header_[c]))
            fail(fmt::format("the name of column {} is not UTF-8; save the file as UTF-8", c + 1));
        table_.names.push_back(header_[c]);
    }
    table_.cloud.points = Points(0, static_cast<int>(needed_.size()));
    if (weights >= 0) needed_.push_back(weights);
}

int TableBuilder::find(const std::string& name, bool needed) const {
    for (const bool exact : {true, false}) {
        const auto matches = [&](const std::string& other) {
            return exact ? other == name : lower_case(other) == lower_case(name);
        };
        const auto count = std::ranges::count_if(header_, matches);
        if (count == 1) return static_cast<int>(std::ranges::find_if(header_, matches) - header_.begin());
        if (count > 1) fail(fmt::format("{} columns are named {}", count, quote(name)));
    }
    if (!needed) return -1;
    if (header_ == default_names(static_cast<int>(header_.size())))
        fail(fmt::format("no column is named {}. It has {}, as does a file with no header", quote(name),
                         listed(header_)));
    fail(fmt::format("no column is named {}; the nearest is {}. It has: {}", quote(name),
                     quote(nearest_word(name, header_)), listed(header_)));
}

void TableBuilder::expect(Count rows) const {
    if (rows > max_table_numbers / table_.cloud.points.dimension) {
        fail(fmt::format("the chosen columns hold more than {} numbers, which is the limit",
                         max_table_numbers));
    }
}

void TableBuilder::add(std::span<const double> values, const std::string& label, Count place) {
    for (std::size_t k = 0; k < values.size(); ++k) {
        if (std::isinf(values[k]))
            fail(place, fmt::format("column {} is infinite", quote(header_[needed_[k]])));
    }
    if (std::ranges::any_of(values, [](double value) { return std::isnan(value); }) ||
        (label_column_ >= 0 && label.empty())) {
        ++table_.skipped;
        return;
    }
    const double weight = values.size() > table_.names.size() ? values.back() : 1;
    if (weight < 0) fail(place, fmt::format("the weight {} is negative", weight));
    table_.cloud.points.append(values.data());
    table_.cloud.weights.push_back(weight);
    if (label_column_ >= 0) {
        const auto [group, added] = groups_.emplace(plain_label(label), static_cast<int>(groups_.size()));
        if (added && !is_utf8(label)) fail(place, "the label is not UTF-8; save the file as UTF-8");
        if (added) table_.labels.push_back(label);
        if (const std::string& first = table_.labels[group->second]; first != label) {
            fail(place,
                 fmt::format("{} and {} in column {} may be one name or two. Spell them alike, or rename one",
                             quote(label), quote(first), quote(header_[label_column_])));
        }
        table_.groups.push_back(group->second);
    }
    expect(std::ssize(table_.cloud.weights));
}

void TableBuilder::add_rows(const Points& rows, Count first) {
    std::vector<double> values(needed_.size());
    for (Count i = 0; i < rows.size(); ++i) {
        for (std::size_t k = 0; k < needed_.size(); ++k) values[k] = rows[i][needed_[k]];
        const bool labelled = label_column_ >= 0 && !std::isnan(rows[i][label_column_]);
        add(values, labelled ? fmt::format("{}", rows[i][label_column_]) : "", first + i + 1);
    }
}

Table TableBuilder::finish() && {
    if (table_.cloud.weights.empty()) {
        fail(table_.skipped == 0 ? "has no rows of data"
                                 : "every row has a missing value in a chosen column");
    }
    if (std::ranges::max(table_.cloud.weights) == 0) fail("every weight is zero");
    return std::move(table_);
}

void TableBuilder::fail(const std::string& cause) const {
    throw InputError(fmt::format("{}: {}", path_.string(), cause));
}

void TableBuilder::fail(Count place, const std::string& cause) const {
    throw InputError(fmt::format("{}, {} {}: {}", path_.string(), unit_, place, cause));
}

}  // namespace driftback::detail
