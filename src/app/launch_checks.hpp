#pragma once

#include "deck/problem.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// Refuses, or warns of, a job that was not started as it was meant to be: with no GPU, or by the launcher of
/// another MPI. Collective.
void check_launch(const Communicator& comm, const Problem& problem);

}  // namespace driftback
