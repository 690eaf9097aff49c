#pragma once

#include <string>
#include <vector>

#include "deck/problem.hpp"

namespace driftback {

/// What was read from the deck's files, and what was skipped.
std::vector<std::string> file_notes(const Problem& problem);

/// What a reader of the reverse run must know, all of which is known before it starts.
std::vector<std::string> reverse_notes(const Problem& problem);

}  // namespace driftback
