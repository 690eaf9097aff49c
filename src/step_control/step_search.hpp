#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "step_control/hazards.hpp"
#include "step_control/ladder.hpp"

namespace driftback {

/// In one run. Every rank holds all of its end points.
inline Count largest_pilot(Count particles, int quantities) {
    return std::min(particles, (Count{1} << 22) / quantities);
}

/// The error of time stepping in one quantity.
struct StepError {
    double size = 0;         // NaN if the pilot could not tell
    bool converging = true;  // if not, the quantity is withheld
};

struct StepChoice {
    enum class Outcome {
        settled,
        too_costly,    // the default goal was given up for a looser one
        out_of_reach,  // a tolerance would need more than `most_steps`
        barrier,       // the steps pass over one
        diverged,
    };

    Outcome outcome;
    int steps;
    std::vector<StepError> errors = {};  // by quantity, unless the pilot diverged
};

/// Decides from the levels so far which to run next, and at the end the steps and their errors. It spends
/// arithmetic and not time, so that the choice is the same on any machine.
class StepSearch {
public:
    /// The levels rise by factors of two. `spent` is their cost so far. All must outlive the search.
    StepSearch(const StepGoal& goal, const StepFacts& facts, const std::vector<PilotLevel>& levels,
               const Barrier& barrier, double spent);

    /// A new level, or one to run again with more particles; or nothing if the search is over.
    std::optional<PilotLevel> next() const;
    StepChoice choice() const;

    std::size_t usable_levels() const { return usable_.size(); }
    /// Of one particle of a level that takes so many steps.
    double cost_of(double taken) const;
    double budget() const;

    /// The steps of a run that has no error of time stepping.
    static int steps_of_exact_run(const StepGoal& goal, double cost);

private:
    double taken_per_step() const;
    bool passes_barrier() const;

    PilotLevel first_level() const;
    PilotLevel sized(PilotLevel level) const;
    std::optional<PilotLevel> finer_level() const;
    std::optional<PilotLevel> most_telling_level() const;

    const StepGoal& goal_;
    const StepFacts& facts_;
    const std::vector<PilotLevel>& levels_;
    const Barrier& barrier_;
    double spent_;
    std::span<const PilotLevel> usable_;  // the last ones, which neither diverged nor pass over the barrier
    Ladder ladder_;
    double wanted_ = 0;  // the steps that the goal asks for
    int steps_ = 0;
};

}  // namespace driftback
