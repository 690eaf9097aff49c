#pragma once

#include "app/json.hpp"
#include "app/point_file.hpp"

namespace driftback {

/// The measures between two files, as `compare --json` prints them. `label` starts its lines of progress.
/// Collective.
Json compare_files(const Communicator& comm, const CompareArguments& arguments,
                   const std::array<PointFile, 2>& files, const std::string& label);

/// The same between a file of samples and the data of a deck, which is A if `deck_side` is 0.
Json compare_with_deck(const Communicator& comm, const CompareArguments& arguments, int deck_side);

}  // namespace driftback
