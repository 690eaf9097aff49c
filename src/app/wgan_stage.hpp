#pragma once

#include <algorithm>
#include <memory>

#include "app/stage.hpp"

namespace driftback {

inline const char* const wgan_position = "wgan_position";

std::unique_ptr<Stage> make_wgan_stage(const Communicator& comm, const Problem& problem);

}  // namespace driftback
