#pragma once

#include "app/json.hpp"
#include "app/point_file.hpp"

namespace driftback {

/// With the name of its metric.
using NamedTransport = std::pair<std::string, Transport>;

/// As CSV if the name says so, and otherwise as HDF5. Collective.
void write_plan(const Communicator& comm, const Path& path, const std::array<PointFile, 2>& files,
                const std::vector<NamedTransport>& transports);

/// For a terminal, from what `compare --json` prints.
std::string comparison_text(const Json& result);

}  // namespace driftback
