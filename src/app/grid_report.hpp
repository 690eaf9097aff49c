#pragma once

#include <string>

#include "app/json.hpp"

namespace driftback {

/// The grid's part of what a run prints.
std::string grid_report(const Json& grid, const Json& names);

}  // namespace driftback
