#pragma once

#include <string>
#include <vector>

#include "core/field.hpp"
#include "io/files.hpp"
#include "io/provenance.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// A function on a grid at one time.
struct GridSnapshot {
    struct Axis {
        std::string name;
        std::vector<double> centres;
        std::vector<double> bounds;  // the lower and the upper of each cell
    };

    std::string stage;
    int index;
    Count step;
    double time;
    std::string variable;
    std::vector<Axis> axes;
    const Field& values;  // a row for each cell, with the last axis fastest
    double scale;         // by which they are multiplied
};

/// Under the partial name. Collective.
void write_snapshot(const Communicator& comm, const Path& path, const Provenance& run,
                    const GridSnapshot& snapshot);

}  // namespace driftback
