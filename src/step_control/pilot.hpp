#pragma once

#include <array>
#include <functional>
#include <optional>

#include "ensemble/march.hpp"
#include "step_control/step_family.hpp"
#include "step_control/step_search.hpp"

namespace driftback {

/// All that a pilot is given.
struct PilotTask {
    StepFamily family;
    StepGoal goal;
    Typical typical;
    Units units;
    Scalar precision = Scalar::float64;
    double least_steps = 1;  // see SchemeChoice
    bool coarsens = true;    // see StepFacts
};

/// With its arrays in the State, this is all that a pilot holds.
struct PilotCursor {
    std::vector<PilotLevel> levels;
    Barrier barrier;
    double spent = 0;
    double particle_steps = 0;
    int run = 0;  // of the level at hand: coarse, then fine
    March::Marks marks;
};

/// Runs a few of an ensemble's particles with ever more steps, to choose the steps and measure their error.
/// Every call is collective.
class Pilot {
public:
    /// Sets the owned rows to starting positions.
    using Start = std::function<void(Field&)>;

    Pilot(const Communicator& comm, PilotTask task, PilotCursor cursor = {});
    Pilot(const Pilot&) = delete;
    Pilot& operator=(const Pilot&) = delete;

    PilotCursor cursor() const;

    /// Works for up to about `seconds`. It returns the result once it has one, and has then removed its
    /// arrays.
    std::optional<StepChoice> advance(State& state, const Start& start, double seconds);

    /// Roughly how much of its work is done.
    double progress() const { return progress_; }
    /// Of the last run that diverged, and that run's times.
    const std::optional<Breakdown>& breakdown() const { return breakdown_; }
    const std::vector<double>& broken_times() const { return broken_times_; }

private:
    struct Run {
        Dynamics dynamics;
        std::optional<Integrator> integrator;
    };

    StepSearch search() const { return {task_.goal, facts_, cursor_.levels, cursor_.barrier, cursor_.spent}; }
    void prepare(int run, Dynamics dynamics);
    void begin(PilotLevel level);
    PilotEnd end_of(State& state, int run);
    void conclude(State& state, bool diverged);

    const Communicator& comm_;
    PilotTask task_;
    PilotCursor cursor_;
    StepFacts facts_;
    std::array<Run, 2> runs_;
    std::optional<PilotLevel> level_;
    std::optional<March> march_;
    std::optional<Breakdown> breakdown_;
    std::vector<double> broken_times_;
    double progress_ = 0;
    double budget_ = 1;
    double level_cost_ = 0;
};

}  // namespace driftback
