#pragma once

#include <string>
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
};

struct Table {
    std::vector<std::string> names;
    std::vector<std::string> left_out;  // if the request named no columns
    Cloud cloud;
    Count skipped = 0;  // rows with a missing value
};

/// Reads delimited text, NumPy's .npy, or a snapshot of ours. Throws an InputError that names the place and
/// the cause.
Table read_table(const TableRequest& request);

/// x, y, z up to three dimensions, and x1, x2, … above.
std::vector<std::string> default_names(int dimension);

}  // namespace driftback
