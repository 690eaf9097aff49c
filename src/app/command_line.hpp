#pragma once

#include <functional>
#include <string>

#include "core/stopwatch.hpp"

namespace driftback {

/// The command that the arguments ask for, or an InputError. Calling it gives the text for standard output.
std::function<std::string()> parse_command_line(int argc, const char* const* argv, const Stopwatch& job);

}  // namespace driftback
