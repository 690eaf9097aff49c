#pragma once

#include <optional>
#include <vector>

#include "app/ensemble_plan.hpp"
#include "dynamics/integrator.hpp"
#include "ensemble/exits.hpp"
#include "io/labelled.hpp"

namespace driftback {

/// So many of the steps 0, …, `steps`, evenly spaced. The last is among them, and from two up the first.
std::vector<int> spaced_steps(int steps, int count);

/// The places among a run's times of so many of its nominal steps, spaced in the same way.
std::vector<int> spaced_steps(const StepFamily::Member& run, int count);

/// Keeps an ensemble's moments and observables over time, and its first paths, in arrays of the State. Every
/// call is collective.
class Recorder {
public:
    /// All must outlive it.
    Recorder(const Communicator& comm, const Problem& problem, const EnsemblePlan& plan,
             const StepFamily::Member& run);

    const std::vector<int>& steps() const { return steps_; }

    /// Copies the first few particles, which are then taken through single steps apart from the ensemble.
    void begin_paths(State& state) const;
    void extend_paths(State& state, Integrator& integrator, int from, int to) const;

    /// Records the ensemble, all of which is at `step`. Throws a RunError if an observable has no real value.
    void record(State& state, Integrator& integrator, int step) const;

    /// At the last step.
    std::vector<Estimate> final_observables(const State& state) const;

    Labelled series(const State& state, const std::optional<Exits>& exits) const;

private:
    void refuse_unreal(Particles particles, Integrator& integrator, int step) const;
    std::vector<double> times_of(const std::vector<int>& steps) const;

    const Communicator& comm_;
    const Problem& problem_;
    const EnsemblePlan& plan_;
    const Dynamics& dynamics_;
    int d_;
    int observables_;
    std::string few_;  // the array of those particles
    std::vector<int> steps_;
    std::vector<int> fine_steps_;  // of the paths and the survival curve
};

}  // namespace driftback
