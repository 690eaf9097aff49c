#pragma once

// What can make a table of text mean something else than it seems to. Each sees every row, and then refuses
// the file or lets it pass.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/detail/records.hpp"
#include "io/detail/table_builder.hpp"

namespace driftback::detail {

/// A point or comma is read as the decimal mark. This catches the files in which it groups thousands instead.
class DecimalMarks {
public:
    /// Other columns than the chosen ones are evidence too.
    void note(const Cell& cell);
    void note_chosen(const Cell& cell, const std::string& text, Count line);
    /// `separator` is 0 if there is one column.
    void verify(const TableBuilder& builder, bool told_comma, char separator) const;

private:
    struct Example {
        std::string text;
        Count line;
    };

    std::optional<Example> comma_;
    std::optional<Example> point_;
    bool sure_of_comma_ = false;
    bool sure_of_point_ = false;
    bool any_without_mark_ = false;
};

/// Catches a row of totals, by its label or by its numbers.
class Totals {
public:
    /// `values` are those of the chosen columns. A series may have any name, so `series` is its column, or
    /// −1.
    void note(const Record& record, std::span<const double> values, int series);
    void verify(const TableBuilder& builder) const;

private:
    struct Above {
        double sum = 0;
        double largest = 0;
        Count count = 0;
    };

    struct Label {
        Count first_line;
        Count rows = 0;
    };

    std::map<std::string, Label> labels_;
    Count rows_ = 0;
    std::vector<Above> above_;
    std::vector<double> last_;
    Count last_line_ = 0;
};

}  // namespace driftback::detail
