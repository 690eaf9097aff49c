#pragma once

#include <algorithm>
#include <memory>
#include <string>

#include "app/json.hpp"
#include "app/progress.hpp"
#include "io/labelled.hpp"
#include "learn/learner.hpp"

namespace driftback {

/// Takes a learner through its steps for a stage, and keeps all of its state and its curves in arrays of the
/// State. Every call is collective.
class Trainer {
public:
    /// From the start, or from a cursor. `rising` is how many first steps are meant to raise the loss.
    Trainer(const Communicator& comm, std::string stage, std::unique_ptr<Learner> learner, Count steps,
            const State& state, const Json& cursor, Count rising = 0);

    Json cursor() const { return {{"step", step_}, {"seconds", seconds_}}; }
    Count step() const { return step_; }
    bool done() const { return step_ == steps_ || learner_->gave_up(); }
    const Learner& learner() const { return *learner_; }

    /// Works towards the step `goal` for about `seconds`, or until a request to stop. Throws a RunError if
    /// the loss diverges.
    void advance(State& state, Count goal, double seconds, Progress& progress);

    /// `seconds`, `steps`, and `loss` with its error, from the last fiftieth of the steps, and any
    /// `best_step`.
    Json summary() const;
    /// Means over up to 1000 stretches of steps.
    Labelled curves() const;

private:
    IdRange stretch(Count index) const {
        const Count first = ceil_div(index * steps_, sums_.size());
        return {first, std::min(step_, ceil_div((index + 1) * steps_, sums_.size())) - first};
    }
    void take_step();

    const Communicator& comm_;
    std::string stage_;
    std::unique_ptr<Learner> learner_;
    Count steps_;
    Count rising_;
    Count step_ = 0;
    Count steps_between_looks_ = 1;
    double seconds_ = 0;
    Points sums_;  // for each stretch and curve
};

}  // namespace driftback
