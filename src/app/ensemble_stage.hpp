#pragma once

#include <memory>

#include "app/ensemble_plan.hpp"
#include "app/stage.hpp"

namespace driftback {

std::unique_ptr<Stage> make_ensemble_stage(const Communicator& comm, const Problem& problem,
                                           EnsemblePlan plan);

}  // namespace driftback
