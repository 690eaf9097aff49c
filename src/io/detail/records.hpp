#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/files.hpp"

namespace driftback::detail {

/// A row of delimited text that is not blank.
struct Record {
    Count line = 0;  // where it starts, from 1
    std::vector<std::string> cells;
    bool is_comment = false;  // then its one cell is the whole line
};

/// Calls `visit` on each record until it returns false. A space as the separator stands for any run of them.
void for_records(const Path& path, char separator, const std::function<bool(Record&)>& visit);

/// The cells of one line, or none if it leaves a quote open.
std::vector<std::string> cells_in(const std::string& line, char separator);

/// What a cell says as a number.
struct Cell {
    enum class Kind { number, missing, text };

    Kind kind = Kind::text;
    double value = 0;
    char mark = 0;                // the decimal point or comma, if it has one
    bool may_be_grouped = false;  // as 1,234 may be a thousand and more

    explicit Cell(std::string_view text);
    bool is_number() const { return kind == Kind::number; }

private:
    /// In C's notation.
    bool parse(std::string_view digits);
};

}  // namespace driftback::detail
