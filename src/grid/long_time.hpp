#pragma once

// What an SDE that does not depend on time does in the end, by inverse iteration. Collective.

#include <optional>

#include "grid/kolmogorov.hpp"

namespace driftback {

/// The density that `p` tends to, unless the iteration does not settle.
std::optional<CellValues> steady_state(const Communicator& comm, const Grid& grid, Kolmogorov& equation,
                                       CellValues p);

struct SlowestMode {
    CellValues occupation;  // ∫ p dt over all time, whose mass is the mean exit time
    std::optional<double> rate;
};

/// With absorbing walls. There is none if escape is too slow to tell from rounding.
std::optional<SlowestMode> slowest_mode(const Communicator& comm, const Grid& grid, Kolmogorov& equation,
                                        const CellValues& start);

}  // namespace driftback
