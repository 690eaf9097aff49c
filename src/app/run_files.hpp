#pragma once

#include <string>
#include <vector>

#include "deck/deck.hpp"

namespace driftback {

/// The name of a snapshot or a checkpoint within its folder.
std::string numbered_name(Count index);

/// Every file but the checkpoints that a run of this deck writes, by its name within the run's folder.
std::vector<Path> files_of(const Deck& deck);

}  // namespace driftback
