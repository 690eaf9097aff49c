#pragma once

#include <functional>
#include <optional>

#include "app/ensemble_plan.hpp"
#include "app/json.hpp"
#include "app/march.hpp"
#include "app/progress.hpp"
#include "measure/step_choice.hpp"

namespace driftback {

/// A stage's steps and their errors, in a form that its cursor can hold.
struct SettledSteps {
    int steps;
    /// `particles`, `notes`, `path` and lists for `mean`, `std`, `observables` and `exits`, with null where
    /// the pilot could not tell; or just a `reason`.
    Json errors;
};

/// The pilots of a stage, which choose its steps if the deck has not. Like a stage, it holds nothing but
/// arrays of the State and a cursor. Every call is collective.
class StagePilot {
public:
    /// Sets the owned rows to starting positions.
    using Start = std::function<void(Field&)>;

    /// From the start, or from a cursor. The other arguments must outlive it.
    StagePilot(const Communicator& comm, const Problem& problem, const EnsemblePlan& plan,
               const Json& cursor = {});

    Json cursor() const;
    /// Works for about `seconds`. It returns the result once it has one, and has then removed its arrays.
    std::optional<SettledSteps> advance(State& state, const Start& start, double seconds);

private:
    std::optional<SettledSteps> conclude(const std::optional<PilotResult>& result,
                                         const std::optional<Breakdown>& breakdown);
    PilotEnd end_of(State& state, int run);

    const Communicator& comm_;
    const Problem& problem_;
    const EnsemblePlan& plan_;
    StepGoal goal_;
    StepSearch search_;
    int run_ = 0;  // coarse, then fine
    std::optional<March> march_;
    Dynamics dynamics_;
    std::optional<Integrator> integrator_;
    std::optional<Progress> progress_;
};

}  // namespace driftback
