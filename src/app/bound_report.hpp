#pragma once

#include <string>

#include "app/json.hpp"

namespace driftback {

/// The summary's `bound`, for a terminal.
std::string bound_report(const Json& bound);

}  // namespace driftback
