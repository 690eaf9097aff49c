#pragma once

#include <memory>
#include <optional>
#include <string>

#include "dynamics/routines.hpp"

namespace driftback {

/// The arrays of an ensemble in a State. Those that its dynamics do not need are null.
struct Particles {
    Field* position = nullptr;
    Field* memory = nullptr;
    Field* exit_step = nullptr;

    /// Those that go with the positions `name`. Any that are missing are made, with no values yet.
    static Particles in(State& state, const std::string& name, const Dynamics& dynamics);
};

/// Takes ensembles through `dynamics`, which must outlive it.
class Integrator {
public:
    Integrator(const Dynamics& dynamics, Scalar precision, Coupling coupling = Coupling::none);

    int window() const { return step_->window(); }
    Count full_load() const { return step_->full_load(); }
    double cost() const { return step_->cost(); }

    /// Follows a change of the dynamics' times, and of nothing else that its step's formulas depend on.
    void retime();

    /// Turns drawn positions into particles: inside the walls, with nothing gathered yet.
    void start(Particles particles, IdRange ids) const;

    /// See Engine::run.
    std::optional<Divergence> advance(Particles particles, IdRange ids, int from, int to);

    /// The same for any number of steps, with an error for a divergence or a request to stop. `what` is for
    /// the message.
    void run_through(Particles particles, IdRange ids, int from, int to, const std::string& what);

    /// A row for each of `ids`, which are at `step`: the position, and then the observables.
    Field observe(Particles particles, IdRange ids, int step);

    /// Where the step that diverged evaluated formulas: a row with the position, the accumulators and the
    /// time for each point. `from` is where the call of `advance` started.
    Points sites_of(Particles particles, Divergence divergence, int from);

private:
    const Dynamics& dynamics_;
    Scalar precision_;
    Coupling coupling_;
    std::unique_ptr<Engine> step_;
    std::unique_ptr<Engine> observe_;
};

}  // namespace driftback
