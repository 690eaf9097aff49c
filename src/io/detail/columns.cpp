#include "io/detail/columns.hpp"

#include <cmath>

#include "io/text.hpp"

namespace driftback::detail {

std::vector<Column> columns_of_numbers(const std::vector<std::string>& names) {
    std::vector<Column> columns;
    columns.reserve(names.size());
    for (const std::string& name : names) columns.push_back({name});
    return columns;
}

void Census::note(const Cell& cell) {
    if (rows_ == 0) first_ = cell.value;
    numbers_ += cell.is_number() ? 1 : 0;
    texts_ += cell.kind == Cell::Kind::text ? 1 : 0;
    whole_ = whole_ && cell.value == std::floor(cell.value);
    rising_by_one_ = rising_by_one_ && cell.value == first_ + static_cast<double>(rows_);
    ++rows_;
}

Column::Kind Census::kind(const std::string& name) const {
    if (numbers_ == 0 && texts_ == 0) return Column::Kind::empty;
    if (numbers_ < texts_) return Column::Kind::text;
    // An index stays one when its rows are sorted or filtered. A variable such as x may well be 0, 1, 2, …
    const std::string lower = lower_case(name);
    const bool is_index = whole_ && (lower == "index" || lower == "id" || lower == "level_0");
    const bool is_variable = name.size() == 1 && name == lower && name >= "a" && (name < "i" || name > "k");
    const bool counts = rising_by_one_ && rows_ >= 5 && (first_ == 0 || first_ == 1) && !is_variable;
    return is_index || counts ? Column::Kind::counter : Column::Kind::numbers;
}

}  // namespace driftback::detail
