#pragma once

#include <optional>

#include "app/ensemble_plan.hpp"
#include "app/json.hpp"
#include "app/progress.hpp"
#include "step_control/pilot.hpp"

namespace driftback {

/// A stage's steps and their errors, in a form that its cursor can hold.
struct SettledSteps {
    int steps;
    Json errors;  // see step_errors_of
};

/// The pilot of a stage, with its cursor, its progress and its messages. Every call is collective.
class StagePilot {
public:
    /// From the start, or from a cursor. It chooses at least `least` steps. The first three must outlive it.
    StagePilot(const Communicator& comm, const Problem& problem, const EnsemblePlan& plan, int least,
               const Json& cursor = {});

    Json cursor() const;
    /// See Pilot::advance.
    std::optional<SettledSteps> advance(State& state, const Pilot::Start& start, double seconds);

private:
    void refuse_if_failed(const StepChoice& choice) const;

    const Problem& problem_;
    const EnsemblePlan& plan_;
    bool has_error_;
    Pilot pilot_;
    std::optional<Progress> progress_;
    Stopwatch watch_;
};

}  // namespace driftback
