#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/ids.hpp"

namespace driftback {

struct CompareArguments {
    std::array<std::string, 2> paths;
    std::vector<std::string> columns;
    std::string weights;
    std::vector<std::string> metrics;  // none means the usual ones
    std::optional<Count> points;
    bool exact = false;
    bool standardize = false;
    bool decimal_comma = false;
    std::string plan;
    bool json = false;
};

/// All ranks call it. It returns the text for standard output, or throws.
std::string compare_command(const CompareArguments& arguments);

}  // namespace driftback
