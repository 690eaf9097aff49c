#pragma once

#include <string>
#include <variant>
#include <vector>

#include "app/score_in_use.hpp"
#include "core/streams.hpp"
#include "deck/problem.hpp"
#include "step_control/step_family.hpp"

namespace driftback {

/// What a stage that takes an ensemble through an SDE is to do, in either direction.
struct EnsemblePlan {
    struct Draw {
        Mixture law;
        Stream stream;
    };

    std::string name;
    std::string position;  // its array in the State
    const Stepping& stepping;
    StepFamily family;
    std::variant<Draw, std::string> start;  // fresh draws, or an array that it takes over
    std::vector<std::string> notes;
    /// At how many times, spaced like snapshots, a sample is kept for a later stage.
    int samples = 0;
    /// Whether the steps follow all that the equation does in time.
    bool follows_time = true;

    /// What earlier stages must leave for `complete`.
    std::vector<std::string> needs = {};
    /// Fills in the score and the start, where earlier stages give them. Collective.
    std::function<void(EnsemblePlan&, const Communicator&, const State&)> complete = {};
};

inline const char* const forward_position = "forward_position";
inline const char* const encoded_position = "encoded_position";
inline const char* const generated_position = "generated_position";

EnsemblePlan forward_plan(const Problem& problem);
EnsemblePlan reverse_plan(const Problem& problem);

/// The deck's sampler with this score, from its first time to its last in one step.
Dynamics reverse_dynamics(const Problem& problem, const ScoreInUse& score);

}  // namespace driftback
