#pragma once

#include <algorithm>
#include <memory>

#include "app/stage.hpp"

namespace driftback {

std::unique_ptr<Stage> make_encode_stage(const Communicator& comm, const Problem& problem);

}  // namespace driftback
