#pragma once

#include <optional>
#include <span>
#include <vector>

#include "step_control/pilot_level.hpp"
#include "step_control/richardson.hpp"

namespace driftback {

inline constexpr int most_steps = 10'000'000;

/// Up to this many steps the goal is strict, and past the second only rough.
inline constexpr double cheap_steps = 200;
inline constexpr double costly_steps = 20'000;
inline constexpr double most_default_steps = 1e6;

/// What a run asks of its pilot.
struct StepGoal {
    Count particles = 0;  // of the run
    std::optional<int> steps = {};
    /// For every mean, standard deviation and observable. With neither, the goal follows the sampling error.
    std::optional<double> tolerance = {};
    std::optional<Count> pilot_particles = {};
    int multiple = 10;  // of which chosen steps must be one
    int least = 1;      // of chosen steps
};

/// What the search knows of the equation and its scheme.
struct StepFacts {
    Quantities places;
    WeakOrder order;
    double least_steps = 1;     // see SchemeChoice
    bool coarsens = true;       // whether there are times for fewer steps than those given
    double cost = 1;            // see Engine::cost
    std::vector<double> sizes;  // of the components, in the user's units
};

/// What a pilot's levels say of each quantity: its bias with any number of steps, and the steps for a goal.
class Ladder {
public:
    /// The levels rise by factors of two. All must outlive the ladder.
    Ladder(const StepGoal& goal, const StepFacts& facts, std::span<const PilotLevel> levels, WeakOrder order);

    /// A quantity's differences from the first level on which all are known.
    struct Series {
        std::size_t first = 0;
        std::vector<Difference> differences;
        std::optional<Richardson> estimate;
    };
    const Series& series(int quantity) const { return series_[quantity]; }
    WeakOrder order() const { return order_; }

    // The rest need at least one level.

    /// The level, whole or not, whose coarse run would have these steps.
    double place_of(double steps) const;
    /// NaN if no level tells.
    Richardson::Bias bias_with(int quantity, double steps) const;
    double steps_for(int quantity, double allowed) const;

    /// The default goal has three tiers, for ever more steps.
    double strict_goal(int quantity) const;
    double loose_goal(int quantity) const;
    double rough_goal(int quantity) const;
    /// A run of up to `spare_work` operations does not count as costly.
    double default_steps(double spare_work) const;

    /// Whether it is the spread of a component that is all but deterministic.
    bool is_minor(int quantity) const;
    /// Whether a bias of this size is one that a user would mind.
    bool matters(int quantity, double bias) const;

private:
    double sampling_error(int quantity) const;
    double scale_of(int quantity) const;

    const StepGoal& goal_;
    const StepFacts& facts_;
    std::span<const PilotLevel> levels_;
    WeakOrder order_;
    std::vector<Series> series_;
};

}  // namespace driftback
