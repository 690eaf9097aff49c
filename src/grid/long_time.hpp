#pragma once

// What an SDE that does not depend on time does in the end, by inverse iteration. Collective.

#include <optional>

#include "grid/kolmogorov.hpp"

namespace driftback {

/// The stationary density, unless none is found or it depends on where the mass starts.
std::optional<CellValues> steady_state(const Communicator& comm, const Grid& grid, Kolmogorov& equation,
                                       const CellValues& start);

struct Escape {
    std::optional<CellValues> occupation;  // ∫ p dt over all time, whose mass is the mean exit time
    std::optional<double> rate;            // of the slowest mode
};

/// Through absorbing walls. A rate is the flux into the walls over the mass, so it keeps its digits however
/// small it is.
Escape escape_from(const Communicator& comm, const Grid& grid, Kolmogorov& equation, CellValues p);

}  // namespace driftback
