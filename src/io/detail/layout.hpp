#pragma once

#include <string>
#include <vector>

#include "io/detail/records.hpp"
#include "io/table.hpp"

namespace driftback::detail {

/// How a file of delimited text is laid out, judged from its first rows.
struct Layout {
    char separator = ',';
    std::vector<std::string> header;

    std::vector<Record> sample;  // the first rows of data
    Count first_line = 0;        // everything above this is the header or a title
    bool has_header = false;
};

Layout find_layout(const TableRequest& request);

}  // namespace driftback::detail
