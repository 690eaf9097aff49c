#pragma once

#include <string>
#include <vector>

#include "model/units.hpp"

namespace driftback {

/// What every file of a run says about the run.
struct Provenance {
    std::string version;
    std::string deck;
    std::vector<std::string> names;
    Units units;
};

}  // namespace driftback
