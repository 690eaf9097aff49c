#pragma once

#include <string>
#include <vector>

#include "io/detail/records.hpp"

namespace driftback::detail {

struct Column {
    enum class Kind { numbers, counter, text, empty };

    std::string name;
    Kind kind = Kind::numbers;

    bool operator==(const Column&) const = default;
};

std::vector<Column> columns_of_numbers(const std::vector<std::string>& names);

/// Tells what a column of text holds, from its cells in their order.
class Census {
public:
    void note(const Cell& cell);
    /// `name` is empty if the file has no header.
    Column::Kind kind(const std::string& name) const;

private:
    Count rows_ = 0;
    Count numbers_ = 0;
    Count texts_ = 0;
    double first_ = 0;
    bool whole_ = true;
    bool rising_by_one_ = true;
};

}  // namespace driftback::detail
