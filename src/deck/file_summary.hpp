#pragma once

#include <string>

#include "io/files.hpp"

namespace driftback {

/// What was read from a table that the deck names.
struct FileSummary {
    Path path;
    std::string description;  // of its rows and columns
    Count rows = 0;           // read, whether held out or not
    Count skipped = 0;
    Count held_out = 0;
    double bandwidth = 0;
};

}  // namespace driftback
