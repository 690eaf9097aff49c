#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "io/detail/columns.hpp"
#include "io/table.hpp"

namespace driftback::detail {

/// Chooses the requested columns of a file and collects its rows, whatever its format.
class TableBuilder {
public:
    /// `unit` is "line" or "row".
    TableBuilder(const TableRequest& request, const std::vector<Column>& columns, std::string unit);

    /// The file's columns that a row needs: the chosen ones, then the weights if there are any.
    const std::vector<int>& needed() const { return needed_; }

    /// Adds the needed values of a row. NaN stands for a missing one.
    void add(std::span<const double> values, const std::string& label, Count place);
    /// The column of the labels, or −1.
    int label_column() const { return label_column_; }
    /// Adds rows that have a number in every column of the file. `first` counts from 0.
    void add_rows(const Points& rows, Count first);
    /// Refuses a file of known length before reading it, if it is too long.
    void expect(Count rows) const;

    Table finish() &&;

    [[noreturn]] void fail(const std::string& cause) const;
    [[noreturn]] void fail(Count place, const std::string& cause) const;

private:
    /// −1 if there is none and there need not be.
    int find(const std::string& name, bool needed = true) const;

    Path path_;
    std::vector<std::string> header_;
    std::string unit_;
    std::vector<int> needed_;
    int label_column_ = -1;
    std::map<std::string, int> groups_;
    Table table_;
};

/// The columns of an array of this shape. Throws an InputError if it is not a table.
int columns_of_shape(const TableRequest& request, const std::vector<Count>& shape);

}  // namespace driftback::detail
