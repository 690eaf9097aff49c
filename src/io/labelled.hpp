#pragma once

#include <string>
#include <variant>
#include <vector>

#include "io/files.hpp"
#include "io/provenance.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

inline constexpr Count labelled_format = 1;

/// Small arrays with named dimensions, such as curves over time.
struct Labelled {
    struct Dimension {
        std::string name;
        std::variant<Count, std::vector<double>, std::vector<std::string>> coordinate;  // or just its size
    };
    struct Variable {
        std::string name;
        std::vector<std::string> dimensions;
        std::vector<double> values;
        bool whole = false;  // stored as integers
    };

    std::vector<Dimension> dimensions;
    std::vector<Variable> variables;
};

/// Writes the root's arrays under the partial name. Collective.
void write_labelled(const Communicator& comm, const Path& path, const Provenance& run,
                    const std::string& stage, const Labelled& arrays);

}  // namespace driftback
