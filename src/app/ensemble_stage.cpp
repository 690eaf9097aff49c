#include "app/ensemble_stage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "app/arrays.hpp"
#include "app/breakdown.hpp"
#include "app/ensemble_summary.hpp"
#include "app/nearest_rows.hpp"
#include "app/recorder.hpp"
#include "app/stage_pilot.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "core/stopwatch.hpp"
#include "model/draw.hpp"
#include "parallel/gather.hpp"

namespace driftback {
namespace {

/// A stage starts over so often, and from no more steps than these.
constexpr int most_attempts = 4;
constexpr int most_retried_steps = 200'000;

class EnsembleStage final : public Stage {
public:
    EnsembleStage(const Communicator& comm, const Problem& problem, EnsemblePlan plan)
        : comm_(comm), problem_(problem), plan_(std::move(plan)) {}

    std::string name() const override { return plan_.name; }
    std::vector<std::string> leaves() const override { return {plan_.position}; }

    std::vector<std::string> notes() const override { return plan_.notes; }

    std::vector<std::string> needs() const override {
        std::vector<std::string> arrays = plan_.needs;
        if (const auto* inherited = std::get_if<std::string>(&plan_.start)) arrays.push_back(*inherited);
        return arrays;
    }

    void begin(State& state) override {
        if (plan_.complete) plan_.complete(plan_, comm_, state);
        if (const auto* inherited = std::get_if<std::string>(&plan_.start)) {
            state.emplace(plan_.position, std::move(state.extract(*inherited).mapped()));
        } else {
            std::optional<Field> position;
            comm_.together([&] {
                position.emplace(plan_.position, problem_.precision, problem_.particles, problem_.dimension(),
                                 comm_.owned(problem_.particles));
            });
            set_start(state, *position);
            state.emplace(plan_.position, std::move(*position));
        }
        pilot_.emplace(comm_, problem_, plan_, least_steps_);
    }

    void resume(const State& state, const Json& cursor) override {
        if (plan_.complete) plan_.complete(plan_, comm_, state);
        seconds_ = cursor.value("seconds", 0.0);
        least_steps_ = cursor.value("least_steps", 0);
        attempts_ = cursor.value("attempts", 0);
        if (cursor.contains("pilot")) {
            // Format 1 holds the pilot of another method, which starts over.
            stale_pilot_ = !cursor.contains("attempts");
            pilot_.emplace(comm_, problem_, plan_, least_steps_, stale_pilot_ ? Json() : cursor.at("pilot"));
            return;
        }
        // A stage of format 1 goes on as it began, with no added steps and no compensated sums.
        plain_ = cursor.value("plain", true);
        if (plain_) {
            plan_.family.time_structure = {};
            plan_.family.dynamics.compensated.clear();
        }
        settle({cursor.value("steps", plan_.stepping.steps.value_or(0)),
                cursor.value("step_errors",
                             Json{{"reason", "the run was resumed from a checkpoint that has no pilot"}})});
        march_.emplace(comm_, problem_.particles, marks_in(cursor.at("steps_taken")));
    }

    Json cursor() const override {
        Json cursor = {{"seconds", seconds_}, {"least_steps", least_steps_}, {"attempts", attempts_}};
        if (pilot_) cursor["pilot"] = pilot_->cursor();
        if (pilot_) return cursor;
        cursor.update({{"steps", nominal_steps()},
                       {"plain", plain_},
                       {"step_errors", step_errors_},
                       {"steps_taken", json_of(march_->marks())}});
        return cursor;
    }

    bool done() const override { return march_ && march_->slowest() == steps(); }
    bool started_over() const override { return attempts_ > 0; }

    void advance(State& state, double seconds, Progress& progress) override {
        if (pilot_) return advance_pilot(state, seconds);
        const double total = static_cast<double>(problem_.particles) * steps();
        progress.report(march_->particle_steps(), total, "particle-steps");
        record_if_due(state);
        const int from = march_->slowest();
        int goal = *std::ranges::upper_bound(recorder_->steps(), std::max(from, march_->fastest() - 1));
        if (const auto next = std::ranges::upper_bound(snapshot_steps_, from); next != snapshot_steps_.end())
            goal = std::min(goal, *next);
        if (const auto next = std::ranges::upper_bound(sample_steps_, std::max(from, march_->fastest() - 1));
            next != sample_steps_.end())
            goal = std::min(goal, *next);
        const Stopwatch watch;
        const std::optional<Breakdown> breakdown =
            march_->advance(*integrator_, particles(state), goal, seconds);
        seconds_ += comm_.reduced(watch.seconds(), MPI_MAX);
        if (breakdown) return start_over(state, *breakdown);
        comm_.together([&] { recorder_->extend_paths(state, *integrator_, from, march_->slowest()); });
        progress.report(march_->particle_steps(), total, "particle-steps");
    }

    AnySnapshot snapshot(State& state) const override {
        if (!in_step()) return {};
        const int step = march_->slowest();
        const auto due = std::ranges::find(snapshot_steps_, step);
        if (due == snapshot_steps_.end()) return {};
        return Snapshot{plan_.name,
                        static_cast<int>(due - snapshot_steps_.begin()),
                        nominal_of(step),
                        dynamics().times[step],
                        state.at(plan_.position),
                        extras(state)};
    }

    StageResult finish(State& state) override {
        record_if_due(state);
        EnsembleEnd end{particles(state),
                        dynamics(),
                        nominal_steps(),
                        seconds_,
                        step_errors_,
                        recorder_->final_observables(state),
                        {}};
        if (end.particles.exit_step != nullptr)
            end.exits = Exits::tally(comm_, *end.particles.exit_step, dynamics().times);
        StageResult result{summary_of(comm_, problem_, plan_, end), recorder_->series(state, end.exits)};
        integrator_.reset();
        return result;
    }

private:
    const Dynamics& dynamics() const { return run_.dynamics; }
    int steps() const { return dynamics().steps(); }
    int nominal_of(int step) const {
        return static_cast<int>(std::ranges::lower_bound(run_.nominal, step) - run_.nominal.begin());
    }
    int nominal_steps() const { return nominal_of(steps()); }
    bool in_step() const { return march_ && march_->slowest() == march_->fastest(); }
    Particles particles(State& state) const { return Particles::in(state, plan_.position, dynamics()); }

    std::vector<Snapshot::Extra> extras(State& state) const {
        if (plan_.position == generated_position && done())
            return nearest_row_extras(problem_, state.at(plan_.position));
        const Field* exit_step = particles(state).exit_step;
        if (exit_step == nullptr) return {};
        return {{"exit_time", [this, exit_step](IdRange ids) {
                     std::vector<double> times = exit_step->points(ids).values;
                     for (double& step : times) step = step == 0 ? NAN : exit_time_of(step, dynamics().times);
                     return times;
                 }}};
    }

    void settle(SettledSteps settled) {
        run_ = plan_.family.with_steps(settled.steps);
        step_errors_ = std::move(settled.errors);
        snapshot_steps_ = spaced_steps(run_, plan_.stepping.snapshots);
        sample_steps_ = spaced_steps(run_, std::min(plan_.samples, settled.steps + 1));
        recorder_.emplace(comm_, problem_, plan_, run_);
        comm_.together([&] { integrator_.emplace(dynamics(), problem_.precision); });
    }

    /// Among all of the particles there may be one that the chosen steps are too long for, though none of the
    /// pilot's was.
    void start_over(State& state, const Breakdown& breakdown) {
        if (plan_.stepping.steps || attempts_ == most_attempts || steps() > most_retried_steps ||
            !std::holds_alternative<EnsemblePlan::Draw>(plan_.start))
            throw RunError(explain(problem_, plan_, dynamics().times, breakdown));
        least_steps_ = std::min(most_steps, (attempts_ == 0 ? 2 : 4) * nominal_steps());
        ++attempts_;
        say(fmt::format("{}: a particle diverged with {} steps, so the stage starts over with more",
                        plan_.name, nominal_steps()));
        march_.reset();
        recorded_ = -1;
        std::erase_if(state, [&](const auto& entry) {
            const std::string& array = entry.first;
            return array != plan_.position &&
                   (array.starts_with(plan_.name + "_") || array.starts_with(plan_.position) ||
                    array.starts_with(sample_prefix(plan_.name)));
        });
        pilot_.emplace(comm_, problem_, plan_, least_steps_);
    }

    void set_start(const State& state, Field& position) const {
        const int d = problem_.dimension();
        if (const auto* start = std::get_if<EnsemblePlan::Draw>(&plan_.start)) {
            return comm_.together([&] {
                for_pieces(position.owned(),
                           std::max<Count>(bundle_size, (1 << 24) / (start->law.rotated() ? d * d : d)),
                           [&](IdRange piece) {
                               check_stop();
                               draw(start->law, start->stream, piece, position);
                           });
            });
        }
        position.set_points(0, gather_rows(comm_, state.at(plan_.position), {0, position.total()}));
    }

    void advance_pilot(State& state, double seconds) {
        if (std::exchange(stale_pilot_, false))
            std::erase_if(state, [](const auto& entry) { return entry.first.starts_with("pilot_"); });
        const Stopwatch watch;
        const auto settled =
            pilot_->advance(state, [&](Field& position) { set_start(state, position); }, seconds);
        seconds_ += comm_.reduced(watch.seconds(), MPI_MAX);
        if (!settled) return;
        // A stop may come while these are made, and the pilot then gives its result again.
        if (attempts_ > 0) set_start(state, state.at(plan_.position));
        settle(*settled);
        pilot_.reset();
        comm_.together([&] { integrator_->start(particles(state), comm_.owned(problem_.particles)); });
        recorder_->begin_paths(state);
        march_.emplace(comm_, problem_.particles);
    }

    void record_if_due(State& state) {
        const int step = march_->slowest();
        if (!in_step() || recorded_ == step) return;
        if (std::ranges::binary_search(recorder_->steps(), step))
            recorder_->record(state, *integrator_, step);
        if (std::ranges::binary_search(sample_steps_, step))
            keep_sample(comm_, state, sample_prefix(plan_.name) + std::to_string(nominal_of(step)),
                        particles(state), plan_.samples);
        recorded_ = step;
    }

    const Communicator& comm_;
    const Problem& problem_;
    EnsemblePlan plan_;
    std::optional<StagePilot> pilot_;  // until the steps are settled; the rest comes after
    StepFamily::Member run_;
    Json step_errors_;
    std::vector<int> snapshot_steps_;
    std::vector<int> sample_steps_;
    std::optional<Recorder> recorder_;
    std::optional<Integrator> integrator_;
    std::optional<March> march_;
    int recorded_ = -1;
    double seconds_ = 0;
    int attempts_ = 0;     // that a particle's divergence ended
    int least_steps_ = 0;  // after those
    bool plain_ = false;
    bool stale_pilot_ = false;
};

}  // namespace

std::unique_ptr<Stage> make_ensemble_stage(const Communicator& comm, const Problem& problem,
                                           EnsemblePlan plan) {
    return std::make_unique<EnsembleStage>(comm, problem, std::move(plan));
}

}  // namespace driftback
