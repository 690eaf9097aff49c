#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "app/stage.hpp"
#include "dynamics/integrator.hpp"

namespace driftback {

/// A stage that takes an ensemble through an SDE, in either direction.
struct EnsemblePlan {
    struct Draw {
        Mixture law;
        Stream stream;
    };

    std::string name;
    std::string position;  // its array in the State
    Dynamics dynamics;
    int snapshots;
    std::variant<Draw, std::string> start;  // fresh draws, or an array that it takes over
    std::vector<std::string> notes;
};

std::unique_ptr<Stage> make_ensemble_stage(const Communicator& comm, const Problem& problem,
                                           EnsemblePlan plan);

}  // namespace driftback
