#pragma once

#include <memory>
#include <string>

#include "app/stage.hpp"

namespace driftback {

/// The stage that compares the array `position` with the data.
std::unique_ptr<Stage> make_measure_stage(const Communicator& comm, const Problem& problem, std::string name,
                                          std::string position);

}  // namespace driftback
