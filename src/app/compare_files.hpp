#pragma once

#include "app/json.hpp"
#include "app/point_file.hpp"

namespace driftback {

/// The metrics between two files, as `compare --json` prints them. `label` starts its lines of progress.
/// Collective.
Json compare_files(const Communicator& comm, const CompareArguments& arguments,
                   const std::array<PointFile, 2>& files, const std::string& label);

}  // namespace driftback
