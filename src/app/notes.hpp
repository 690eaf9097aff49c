#pragma once

#include <string>
#include <vector>

#include "deck/problem.hpp"

namespace driftback {

/// What was read from the deck's files, and what was skipped.
std::vector<std::string> file_notes(const Problem& problem);

// What a reader of a stage's results must know, as far as that is known before it starts.
std::vector<std::string> score_notes(const Problem& problem);  // for a network from a file
std::vector<std::string> encode_notes(const Problem& problem);
std::vector<std::string> forward_notes(const Problem& problem);
std::vector<std::string> reverse_notes(const Problem& problem);

}  // namespace driftback
