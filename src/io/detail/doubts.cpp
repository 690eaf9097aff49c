#include "io/detail/doubts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "io/text.hpp"

namespace driftback::detail {
namespace {

bool names_a_total(std::string_view cell) {
    if (cell.ends_with(':')) cell.remove_suffix(1);
    if (cell.empty() || cell.back() < 'A') return false;
    static constexpr std::array<std::string_view, 6> words = {"total", "totals", "subtotal",
                                                              "sum",   "mean",   "average"};
    const std::string label = lower_case(cell);
    return std::ranges::contains(words, label) || label.ends_with(" total");
}

}  // namespace

void DecimalMarks::note(const Cell& cell) {
    if (cell.mark != 0 && !cell.may_be_grouped) (cell.mark == ',' ? sure_of_comma_ : sure_of_point_) = true;
}

void DecimalMarks::note_chosen(const Cell& cell, const std::string& text, Count line) {
    note(cell);
    any_without_mark_ = any_without_mark_ || (cell.is_number() && cell.mark == 0);
    std::optional<Example>& first = cell.mark == ',' ? comma_ : point_;
    if (cell.mark != 0 && !first) first = Example{text, line};
}

void DecimalMarks::verify(const TableBuilder& builder, bool told_comma, char separator) const {
    if (comma_ && point_) {
        const auto& [early, late] =
            std::minmax(*comma_, *point_, [](auto& a, auto& b) { return a.line < b.line; });
        builder.fail(late.line, fmt::format("{} and {} on line {} have different marks. Use one decimal "
                                            "mark, and no thousands separators",
                                            quote(late.text), quote(early.text), early.line));
    }
    if (comma_ && !sure_of_comma_ && !told_comma) {
        builder.fail(comma_->line, fmt::format("{} may have a decimal comma or a thousands separator. Set "
                                               "`decimal_comma = true`, or save the file without separators",
                                               quote(comma_->text)));
    }
    if (!point_) return;
    if (told_comma || (sure_of_comma_ && !sure_of_point_)) {
        builder.fail(point_->line, fmt::format("{} has a point, but the decimal mark is a comma. Save the "
                                               "file without thousands separators",
                                               quote(point_->text)));
    }
    // Where the point groups thousands, spreadsheets put semicolons or tabs between cells.
    if (!sure_of_point_ &&
        (separator == ';' || (any_without_mark_ && (separator == '\t' || separator == 0)))) {
        builder.fail(
            point_->line,
            fmt::format("{} may have a decimal point or a thousands separator. Save the file without "
                        "thousands separators, or give one number a fourth decimal",
                        quote(point_->text)));
    }
}

void Totals::note(const Record& record, std::span<const double> values, int series) {
    const auto label = std::ranges::find_if_not(record.cells, &std::string::empty);
    if (label - record.cells.begin() != series && names_a_total(*label))
        ++labels_.emplace(*label, Label{record.line}).first->second.rows;
    ++rows_;
    above_.resize(values.size());
    for (std::size_t c = 0; c < last_.size(); ++c) {
        if (std::isnan(last_[c])) continue;
        above_[c] = {above_[c].sum + last_[c], std::max(above_[c].largest, std::abs(last_[c])),
                     above_[c].count + 1};
    }
    last_.assign(values.begin(), values.end());
    last_line_ = record.line;
}

void Totals::verify(const TableBuilder& builder) const {
    const auto refuse = [&](Count line, const std::string& evidence) {
        builder.fail(line, fmt::format("this seems to be a row of totals, since {}. Delete it, or start it "
                                       "with #",
                                       evidence));
    };
    for (const auto& [name, label] : labels_) {
        // Many rows may be of "average" quality.
        const bool is_total = label.rows == 1 || lower_case(name).contains("total");
        if (is_total && label.rows < rows_) refuse(label.first_line, "it is named " + quote(name));
    }
    std::size_t sums = 0;
    for (std::size_t c = 0; c < last_.size(); ++c) {
        const auto [sum, largest, count] = above_[c];
        // Each cell may have been rounded after the sum was taken.
        const double rounding = sum == std::floor(sum) ? 0 : 1e-3 * std::abs(sum);
        if (count >= 4 && std::abs(last_[c]) > largest && std::abs(last_[c] - sum) <= rounding) ++sums;
    }
    if (2 * sums > last_.size()) refuse(last_line_, "it holds the sums of the rows above");
}

}  // namespace driftback::detail
