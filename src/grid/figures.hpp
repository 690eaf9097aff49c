#pragma once

#include "grid/pass.hpp"
#include "grid/solution.hpp"

namespace driftback {

/// The figures at the end of a forward pass, with their errors from the box. The escape rate's takes another
/// solve, which is made only if `tries_smaller_box`. Collective.
Solution solution_of(const Communicator& comm, const GridProblem& problem, GridPass& pass,
                     bool tries_smaller_box);

}  // namespace driftback
