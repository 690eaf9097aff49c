#pragma once

#include <string>
#include <vector>

#include "deck/problem.hpp"
#include "dynamics/integrator.hpp"

namespace driftback {

/// What was read from the deck's files, and what was skipped.
std::vector<std::string> file_notes(const Problem& problem);

/// What a reader of the reverse run must know, all of which is known before it starts.
std::vector<std::string> reverse_notes(const Problem& problem);

/// Adds a note if the error of time stepping is gross.
void note_long_steps(const std::string& stage, const Dynamics& dynamics, const Mixture& law,
                     std::vector<std::string>& notes);

}  // namespace driftback
