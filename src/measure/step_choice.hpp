#pragma once

#include <optional>

#include "measure/pilot.hpp"

namespace driftback {

inline constexpr int most_steps = 10'000'000;

struct StepGoal {
    /// For every mean, standard deviation and observable. Without one, half of the run's sampling error.
    std::optional<double> tolerance;
    Count particles;   // of the run
    Count most_pilot;  // the pilot grows towards this size while its own noise hides the answer
    int multiple;      // of which the steps must be one
    double order;      // the weak one

    int rounded(double steps) const;
};

enum class StepOutcome {
    go_on,
    met,
    unconfirmed,   // no error above the goal shows, but the pilot's noise is above it
    too_costly,    // the default goal was given up for a looser one
    out_of_reach,  // a tolerance would need more than `most_steps`
    diverged,
};

/// The fewest steps, up to 20,000, whose straight lines follow the way that the SDE changes in time near `x`,
/// to this share of its variation. A pilot cannot tell that: both of its runs may step over the same swing.
int steps_to_follow(const Sde& sde, std::vector<double> x, double share);

/// A search for the steps that meet a goal. `steps` and `size` are those of the pilot to run next, or of the
/// last.
struct StepSearch {
    int steps = 0;
    Count size = 0;
    double promised = 0;    // the steps that the last clear error asks for
    double last_noise = 0;  // before the steps were last doubled
    int doublings = 0;
    double last_loose = 0;  // the last clear error over the looser goal

    /// Takes that pilot's result, or nothing if it diverged.
    StepOutcome take(const StepGoal& goal, const std::optional<PilotResult>& result);
};

}  // namespace driftback
