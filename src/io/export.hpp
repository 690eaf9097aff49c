#pragma once

#include "io/files.hpp"

namespace driftback {

/// Writes up to `most_rows` particles of a snapshot as CSV, in digits that read back exactly. Returns its
/// rows and columns, in words.
std::string export_csv(const Path& snapshot, const Path& table, Count most_rows);

/// A name stays text in a spreadsheet: one that could start a formula gets an apostrophe.
std::string header_cell(const std::string& name);

}  // namespace driftback
