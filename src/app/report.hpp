#pragma once

#include <string>

#include "app/json.hpp"

namespace driftback {

/// What a person reads at the end of a run: short tables, and the finding in words.
std::string report_of(const Json& summary);

}  // namespace driftback
