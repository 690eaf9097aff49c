#pragma once

#include <memory>

#include "app/stage.hpp"

namespace driftback {

/// The stage that solves the Kolmogorov equations.
std::unique_ptr<Stage> make_grid_stage(const Communicator& comm, const Problem& problem,
                                       const Json& finished);

}  // namespace driftback
