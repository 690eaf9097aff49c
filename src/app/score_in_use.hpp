#pragma once

#include <string>
#include <vector>

#include "deck/problem.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// The arrays that earlier stages must leave for the deck's score.
std::vector<std::string> score_arrays(const Problem& problem);

// The arrays of the network that `[train]` made.
inline const char* const trained_weights = "score_weights";
inline const char* const trained_frames = "score_frames";
inline const char* const trained_box = "score_box";

inline std::string weights_after(Count steps) {
    return "score_weights_" + std::to_string(steps);
}

/// These are collective. With `precise`, a network computes in double precision, so that differences give its
/// slopes.
ScoreInUse load_score(const Communicator& comm, const Problem& problem, const State& state,
                      bool precise = false, const std::string& weights = trained_weights);
/// With no error.
ScoreInUse load_grid_score(const Communicator& comm, const Problem& problem, const State& state);

}  // namespace driftback
