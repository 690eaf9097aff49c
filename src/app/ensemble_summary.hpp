#pragma once

#include <optional>

#include "app/ensemble_plan.hpp"
#include "app/json.hpp"
#include "dynamics/integrator.hpp"
#include "ensemble/exits.hpp"

namespace driftback {

/// What an ensemble's stage knows at its end.
struct EnsembleEnd {
    Particles particles;
    const Dynamics& dynamics;
    int steps;  // nominal
    double seconds;
    Json step_errors;  // see step_errors_of
    std::vector<Estimate> observables;
    std::optional<Exits> exits;
};

/// Adds those of the `count` particles that are inside. Returns the components whose variance rests on a
/// handful of them. Collective.
std::vector<std::string> add_moments(const Communicator& comm, const Problem& problem, Particles particles,
                                     Count count, Json& summary);

/// The stage's object in the summary. Collective.
Json summary_of(const Communicator& comm, const Problem& problem, const EnsemblePlan& plan,
                const EnsembleEnd& end);

}  // namespace driftback
