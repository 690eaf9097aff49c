#include "app/trainer.hpp"

#include <fmt/format.h>

#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "app/arrays.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"

namespace driftback {

Trainer::Trainer(const Communicator& comm, std::string stage, std::unique_ptr<Learner> learner, Count steps,
                 const State& state, const Json& cursor, Count rising)
    : comm_(comm),
      stage_(std::move(stage)),
      learner_(std::move(learner)),
      steps_(steps),
      rising_(rising),
      sums_(std::min<Count>(steps, 1000), static_cast<int>(learner_->curves().size())) {
    if (cursor.is_null() || cursor.at("step") == 0) return;
    step_ = cursor.at("step");
    seconds_ = cursor.at("seconds");
    learner_->restore(load_whole(comm, state, stage_ + "_learner").values);
    sums_ = load_whole(comm, state, stage_ + "_curves");
}

void Trainer::take_step() {
    const std::vector<double> values = learner_->step(step_);
    // Losses are in units in which an untrained network scores about 1.
    for (const double value : values) {
        if (std::isfinite(value) && (std::abs(value) < 1e7 || rising_ > 0)) continue;
        throw RunError(fmt::format(
            "{0}: the loss diverged in step {1} of {2}, where it is {3:.3g}. Lower {0}.learning_rate{4}",
            stage_, step_ + 1, steps_, value, rising_ > 0 ? " or train.ascent_steps" : ""));
    }
    for (std::size_t k = 0; k < values.size(); ++k) sums_[step_ * sums_.size() / steps_][k] += values[k];
    ++step_;
}

void Trainer::advance(State& state, Count goal, double seconds, Progress& progress) {
    const auto report = [&] {
        progress.report(static_cast<double>(step_), static_cast<double>(steps_), "steps");
    };
    report();
    const Stopwatch watch;
    for (bool enough = false; step_ < goal && !enough && !done();) {
        const Stopwatch look;
        for (const Count stop = std::min(goal, step_ + steps_between_looks_); step_ < stop && !done();)
            take_step();
        if (!comm_.any(look.seconds() > 0.005) && step_ < goal) steps_between_looks_ *= 2;
        enough = comm_.any(watch.seconds() > seconds || stop_requested());
    }
    seconds_ += comm_.reduced(watch.seconds(), MPI_MAX);
    Points column;
    column.values = learner_->state();
    store_whole(comm_, state, stage_ + "_learner", column);
    store_whole(comm_, state, stage_ + "_curves", sums_);
    report();
}

Json Trainer::summary() const {
    const std::vector<double> losses = curves().variables[0].values;
    const Estimate loss = losses.size() == 1
                              ? Estimate{losses[0], 0, {}}
                              : mean_of(std::span(losses).last(std::max<std::size_t>(2, losses.size() / 50)));
    Json summary = {
        {"seconds", seconds_}, {"steps", step_}, {"loss", loss.value}, {"loss_stderr", loss.error}};
    if (const std::optional<Count> best = learner_->best_step()) summary["best_step"] = *best;
    return summary;
}

Labelled Trainer::curves() const {
    const Points sums = sums_.slice({0, (step_ - 1) * sums_.size() / steps_ + 1});
    std::vector<double> ends(sums.size());
    for (Count k = 0; k < sums.size(); ++k) ends[k] = static_cast<double>(stretch(k).end());
    Labelled series{{{"step", ends}}, {}};
    for (const std::string& name : learner_->curves()) {
        std::vector<double> means = sums.columns(static_cast<int>(series.variables.size()), 1);
        for (Count k = 0; k < sums.size(); ++k) means[k] /= static_cast<double>(stretch(k).count);
        series.variables.push_back({name, {"step"}, means});
    }
    return series;
}

}  // namespace driftback
