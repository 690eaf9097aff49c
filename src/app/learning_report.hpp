#pragma once

#include <string>

#include "app/json.hpp"

namespace driftback {

/// What the summary says of networks, for a terminal.
std::string learning_report(const Json& summary);

}  // namespace driftback
