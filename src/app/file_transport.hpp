#pragma once

#include <functional>

#include "app/compare_output.hpp"

namespace driftback {

/// Whether an exact solve takes no more than some minutes on one core.
bool is_tractable(double n, double m, int d, Cost cost);

/// Adds W₂ or W₁ between all rows of the files to `result`, jointly and for each column. If there are too
/// many rows it is refused if the user named it, and otherwise withheld. An exact solve is added to
/// `transports`. Collective.
void add_file_transport(const Communicator& comm, const CompareArguments& arguments,
                        const std::array<PointFile, 2>& files, const std::string& metric, Json& result,
                        std::vector<NamedTransport>& transports, const std::function<void(double)>& progress);

}  // namespace driftback
