#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/points.hpp"
#include "io/files.hpp"

namespace driftback {

inline constexpr int max_dimension = 4096;
inline constexpr Count max_table_numbers = 250'000'000;

/// What to take from a file of points.
struct TableRequest {
    Path path;
    std::vector<std::string> columns;  // none means every column of numbers
    std::string weights;               // a column, or empty
    bool decimal_comma = false;        // settles cells such as 1,234
    std::string labels = {};           // a column that names each row's group, or empty
    bool lenient = false;              // a file may lack the weights and the labels
    int dated = 0;                     // so many of `columns`, from the first, may hold dates
};

struct Table {
    std::vector<std::string> names;
    std::vector<std::string> left_out;  // each with the reason, where its name does not show that
    Cloud cloud;
    Count skipped = 0;  // rows with a missing value
    Count commented_rows = 0;
    Count remarks = 0;  // other lines of title or comment
    bool named = true;  // or else the names are the default ones
    bool weighted = false;
    std::vector<int> groups = {};          // of each row, if there are labels
    std::vector<std::string> labels = {};  // of each group, in the order in which they first occur
    std::vector<std::string> dates = {};  // the names of the columns that held dates, and now days since 1970

    /// For example "a, b; left out name".
    std::string columns() const;
    /// The same with the rows, and what was skipped.
    std::string description(Count rows) const;
    std::string description() const { return description(cloud.points.size()); }
};

/// Reads delimited text, NumPy's .npy, an array in HDF5, or a snapshot of ours. Throws an InputError that
/// names the place and the cause.
Table read_table(const TableRequest& request);

class SnapshotReader;
/// Some rows of the snapshot that the request names.
Table read_table(const TableRequest& request, const SnapshotReader& snapshot, IdRange rows);

/// Whether it would be read as a snapshot or a checkpoint.
bool is_snapshot(const Path& path);

/// The file itself, of a path that may name an array within it, as in FILE.h5:NAME.
Path file_of_table(const Path& path);

/// What the spellings of a label share: Jan, Jan. and JAN, or 7, 07 and 7.0. A table has one spelling.
std::string plain_label(std::string_view label);

/// x, y, z up to three dimensions, and x1, x2, … above.
std::vector<std::string> default_names(int dimension);

}  // namespace driftback
