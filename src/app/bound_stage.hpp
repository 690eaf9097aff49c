#pragma once

#include <algorithm>
#include <memory>

#include "app/stage.hpp"

namespace driftback {

/// `finished` will hold the summary of the reverse stage.
std::unique_ptr<Stage> make_bound_stage(const Communicator& comm, const Problem& problem,
                                        const Json& finished);

}  // namespace driftback
