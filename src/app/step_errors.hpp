#pragma once

// A stage's errors of time stepping, as its cursor holds them and as its summary shows them.

#include "app/ensemble_plan.hpp"
#include "app/json.hpp"
#include "step_control/pilot.hpp"

namespace driftback {

/// It has `particles`, `particle_steps`, `notes`, `path`, and lists for `mean`, `std`, `observables` and
/// `exits`, with null where the pilot could not tell. `unsettled` lists the group and the place of each that
/// does not converge. In place of the lists it may have a `reason`, and `withheld` if no figure can be
/// trusted.
Json step_errors_of(const Problem& problem, const EnsemblePlan& plan, const StepChoice& choice,
                    const PilotCursor& pilot);

/// Puts them beside the figures of a stage's summary, withholds those that do not converge, and adds
/// `step_finding` if the steps' error is far above the sampling error.
void add_step_errors(const Problem& problem, const EnsemblePlan& plan, Json errors, Json& summary);

}  // namespace driftback
