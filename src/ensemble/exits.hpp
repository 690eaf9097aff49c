#pragma once

#include <optional>
#include <vector>

#include "core/field.hpp"
#include "measure/estimate.hpp"
#include "model/domain.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// How many particles left in each step. Step 0 holds those that started outside.
struct Exits {
    std::vector<Count> counts;
    Count particles = 0;
    std::vector<double> times;

    /// Collective.
    static Exits tally(const Communicator& comm, const Field& exit_step, const std::vector<double>& times);

    /// The particles inside at the start and after each step.
    std::vector<Count> inside() const;
};

/// A share of n, with an error that is not zero even if the share is.
Estimate share_of(Count part, Count n);

struct ExitSummary {
    Count survivors = 0;
    Estimate survival;
    /// E min(τ, T), which is a lower bound on the mean exit time.
    Estimate time_inside;
    /// With the time that the survivors still need. Withheld if that is too uncertain.
    Estimate exit_time;
    /// The hazard at late times. Withheld if it has not settled, or if too few left.
    Estimate escape_rate;
    std::optional<double> rate_bound;  // in the latter case, at 95% confidence
};

ExitSummary summarise(const Exits& exits);

}  // namespace driftback
