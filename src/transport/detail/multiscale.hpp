#pragma once

#include "transport/detail/column_generation.hpp"

namespace driftback::detail {

/// Solves a coarser problem first, and starts from the children of its plan.
Solution solve_multiscale(const Communicator& comm, const Network& network, const Goal& goal);

}  // namespace driftback::detail
