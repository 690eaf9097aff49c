#include "app/ensemble_stage.hpp"

#include <algorithm>
#include <utility>

#include "app/arrays.hpp"
#include "app/breakdown.hpp"
#include "app/ensemble_summary.hpp"
#include "app/recorder.hpp"
#include "app/stage_pilot.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "core/stopwatch.hpp"
#include "model/draw.hpp"
#include "parallel/gather.hpp"

namespace driftback {
namespace {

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
        pilot_.emplace(comm_, problem_, plan_);
    }

    void resume(const State& state, const Json& cursor) override {
        if (plan_.complete) plan_.complete(plan_, comm_, state);
        if (cursor.contains("pilot")) {
            pilot_.emplace(comm_, problem_, plan_, cursor.at("pilot"));
            return;
        }
        settle({cursor.value("steps", plan_.stepping.steps.value_or(0)),
                cursor.value("step_errors",
                             Json{{"reason", "the run was resumed from a checkpoint that has no pilot"}})});
        march_.emplace(comm_, problem_.particles, cursor.at("steps_taken"));
        seconds_ = cursor.at("seconds");
    }

    Json cursor() const override {
        if (pilot_) return {{"pilot", pilot_->cursor()}};
        return {{"steps", steps()},
                {"step_errors", step_errors_},
                {"steps_taken", march_->marks()},
                {"seconds", seconds_}};
    }

    bool done() const override { return march_ && march_->slowest() == steps(); }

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
        if (const auto breakdown = march_->advance(*integrator_, particles(state), goal, seconds)) {
            throw RunError(explain(problem_, plan_, steps(), *breakdown));
        }
        seconds_ += comm_.reduced(watch.seconds(), MPI_MAX);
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
                        step,
                        dynamics_.times[step],
                        state.at(plan_.position),
                        exit_times(particles(state).exit_step)};
    }

    StageResult finish(State& state) override {
        record_if_due(state);
        EnsembleEnd end{
            particles(state), steps(), seconds_, step_errors_, recorder_->final_observables(state), {}};
        if (end.particles.exit_step != nullptr)
            end.exits = Exits::tally(comm_, *end.particles.exit_step, steps(), step_length());
        StageResult result{summary_of(comm_, problem_, plan_, end), recorder_->series(state, end.exits)};
        integrator_.reset();
        return result;
    }

private:
    int steps() const { return dynamics_.steps(); }
    double step_length() const { return problem_.sde.t_end / steps(); }
    bool in_step() const { return march_ && march_->slowest() == march_->fastest(); }
    Particles particles(State& state) const { return Particles::in(state, plan_.position, dynamics_); }

    std::optional<Snapshot::Extra> exit_times(const Field* exit_step) const {
        if (exit_step == nullptr) return std::nullopt;
        return {{"exit_time", *exit_step,
                 [h = step_length()](double step) { return step == 0 ? NAN : exit_time_of(step, h); }}};
    }

    void settle(SettledSteps settled) {
        dynamics_ = plan_.with_steps(settled.steps);
        step_errors_ = std::move(settled.errors);
        snapshot_steps_ = spaced_steps(steps(), plan_.stepping.snapshots);
        sample_steps_ = spaced_steps(steps(), std::min(plan_.samples, steps() + 1));
        recorder_.emplace(comm_, problem_, plan_, dynamics_);
        comm_.together([&] { integrator_.emplace(dynamics_, problem_.precision); });
    }

    /// A pilot may be larger than an ensemble that is taken over, and then uses each of its particles often.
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
        const Points first = gather_rows(comm_, state.at(plan_.position), {0, position.total()});
        for (Count id = 0; id < position.total(); id += first.size()) position.set_points(id, first);
    }

    void advance_pilot(State& state, double seconds) {
        const auto settled =
            pilot_->advance(state, [&](Field& position) { set_start(state, position); }, seconds);
        if (!settled) return;
        pilot_.reset();
        settle(*settled);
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
            keep_sample(comm_, state, sample_prefix(plan_.name) + std::to_string(step), particles(state),
                        plan_.samples);
        recorded_ = step;
    }

    const Communicator& comm_;
    const Problem& problem_;
    EnsemblePlan plan_;
    std::optional<StagePilot> pilot_;  // until the steps are settled; the rest comes after
    Dynamics dynamics_;
    Json step_errors_;
    std::vector<int> snapshot_steps_;
    std::vector<int> sample_steps_;
    std::optional<Recorder> recorder_;
    std::optional<Integrator> integrator_;
    std::optional<March> march_;
    int recorded_ = -1;
    double seconds_ = 0;
};

}  // namespace

std::unique_ptr<Stage> make_ensemble_stage(const Communicator& comm, const Problem& problem,
                                           EnsemblePlan plan) {
    return std::make_unique<EnsembleStage>(comm, problem, std::move(plan));
}

}  // namespace driftback
