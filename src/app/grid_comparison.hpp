#pragma once

#include "app/json.hpp"
#include "deck/problem.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// W₂ and KL between a sample of the forward ensemble and the grid's density. Collective, and may be stopped.
Json compare_with_grid(const Communicator& comm, const Problem& problem, const Grid& grid,
                       const CellValues& p, const Field& sample);

/// A sentence, if the summaries of the forward stage and of the grid differ at T beyond their errors.
std::optional<std::string> disagreement(const Problem& problem, const Json& forward, const Json& grid);

}  // namespace driftback
