#pragma once

// Text for a terminal.

#include <string>
#include <vector>
#include "app/json.hpp"

namespace driftback {

using Row = std::vector<std::string>;

/// In aligned columns, with a blank line after. No row is longer than the first.
std::string table(const std::vector<Row>& rows);

/// The value to the second digit of its error.
std::string with_error(double value, double error);

/// The cells of a value and of its step error. If that is far the larger error, the value is shown with both.
Row with_errors(double value, double error, double step_error);

/// A table of the summary's estimates under their labels, and then the reasons for those that are withheld.
std::string estimate_table(const std::string& title,
                           const std::vector<std::pair<std::string, Json>>& entries);

/// Folded at spaces.
std::string paragraph(std::string text);

}  // namespace driftback
