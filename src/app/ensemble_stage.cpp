#include "app/ensemble_stage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "app/frontier.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "core/stopwatch.hpp"
#include "measure/moments.hpp"
#include "model/draw.hpp"
#include "parallel/digest.hpp"

namespace driftback {
namespace {

/// A launch this long hides its own overhead, and leaves ranks little to wait for when they meet.
constexpr double launch_seconds = 0.004;

std::vector<int> snapshot_steps(int steps, int snapshots) {
    if (snapshots == 1) return {steps};
    std::vector<int> result(snapshots);
    for (int k = 0; k < snapshots; ++k)
        result[k] = static_cast<int>(std::llround(1.0 * k * steps / (snapshots - 1)));
    return result;
}

/// Three digits are all that an error bar has, and a large matrix of them is then short in the summary.
Points rounded(Points errors) {
    for (double& error : errors.values) error = std::strtod(fmt::format("{:.3g}", error).c_str(), nullptr);
    return errors;
}

class EnsembleStage final : public Stage {
public:
    EnsembleStage(const Communicator& comm, const Problem& problem, EnsemblePlan plan)
        : comm_(comm),
          problem_(problem),
          plan_(std::move(plan)),
          owned_(comm.owned(problem.particles)),
          snapshot_steps_(snapshot_steps(steps(), plan_.snapshots)),
          frontier_(owned_, {{0, 0}}) {}

    std::string name() const override { return plan_.name; }
    std::string leaves() const override { return plan_.position; }

    std::vector<std::string> notes() const override { return plan_.notes; }

    std::vector<std::string> needs() const override {
        if (const auto* inherited = std::get_if<std::string>(&plan_.start)) return {*inherited};
        return {};
    }

    void begin(State& state) override {
        if (const auto* inherited = std::get_if<std::string>(&plan_.start)) {
            auto node = state.extract(*inherited);
            state.emplace(plan_.position, std::move(node.mapped()));
            return;
        }
        const auto& start = std::get<EnsemblePlan::Draw>(plan_.start);
        const int d = problem_.dimension();
        std::optional<Field> position;
        comm_.together([&] {
            position.emplace(plan_.position, problem_.precision, problem_.particles, d, owned_);
            for_pieces(owned_, std::max<Count>(bundle_size, (1 << 24) / (start.law.rotated() ? d * d : d)),
                       [&](IdRange piece) {
                           check_stop();
                           draw(start.law, start.stream, piece, *position);
                       });
        });
        state.emplace(plan_.position, std::move(*position));
    }

    void resume(const Json& cursor) override {
        std::vector<Frontier::Mark> marks;
        for (const Json& mark : cursor.at("steps_taken")) marks.push_back({mark.at(0), mark.at(1)});
        frontier_ = Frontier(owned_, marks);
        seconds_ = cursor.at("seconds");
        survey();
    }

    Json cursor() const override {
        Json marks = Json::array();
        for (const auto [first, step] : comm_.concatenate(frontier_.marks())) {
            if (marks.empty() || marks.back()[1] != step) marks.push_back({first, step});
        }
        return {{"steps_taken", marks}, {"seconds", seconds_}};
    }

    bool done() const override { return slowest_ == steps(); }

    void advance(State& state, double seconds, Progress& progress) override {
        const Stopwatch watch;
        progress.report(work_done_, total_work(), "particle-steps");
        std::optional<Divergence> divergence;
        comm_.together([&] { divergence = work(state.at(plan_.position), seconds); });
        agree_on(divergence);
        survey();
        seconds_ += comm_.reduced(watch.seconds(), MPI_MAX);
        progress.report(work_done_, total_work(), "particle-steps");
    }

    std::optional<Snapshot> snapshot(const State& state) const override {
        const auto due = std::ranges::find(snapshot_steps_, slowest_);
        if (due == snapshot_steps_.end() || fastest_ != slowest_) return std::nullopt;
        return Snapshot{plan_.name, static_cast<int>(due - snapshot_steps_.begin()), slowest_,
                        plan_.dynamics.times[slowest_], state.at(plan_.position)};
    }

    Json finish(const State& state) override {
        integrator_.reset();
        const Field& position = state.at(plan_.position);
        Moments moments = ensemble_moments(comm_, position).in(problem_.data.units);
        const Json lone = json_of(Estimate::withheld("one particle has no spread"));
        const bool several = position.total() > 1;
        return {{"particles", position.total()},
                {"steps", steps()},
                {"seconds", seconds_},
                {"mean", json_of(moments.mean)},
                {"mean_stderr", several ? json_of(moments.mean_error) : lone},
                {"covariance", json_of(moments.covariance)},
                {"covariance_stderr", several ? json_of(rounded(std::move(moments.covariance_error))) : lone},
                {"digest", digest_of(comm_, position)},
                {"notes", plan_.notes}};
    }

private:
    int steps() const { return plan_.dynamics.steps(); }
    double total_work() const { return static_cast<double>(problem_.particles) * steps(); }

    /// Takes this rank's particles towards the next snapshot, a window of steps and a batch at a time.
    std::optional<Divergence> work(Field& position, double seconds) {
        if (!integrator_) integrator_ = make_euler(plan_.dynamics, problem_.precision);
        const auto next = std::ranges::upper_bound(snapshot_steps_, slowest_);
        const int goal = next == snapshot_steps_.end() ? steps() : *next;
        const int window = integrator_->window();
        const Stopwatch watch;
        do {
            const int to = std::min(goal, (local_slowest() / window + 1) * window);
            const std::optional<Frontier::Run> run = frontier_.first_behind(to);
            if (!run) break;
            const Count load = integrator_->full_load();
            const double loads = rate_ * launch_seconds / (to - run->step) / static_cast<double>(load);
            const IdRange batch{run->ids.first,
                                std::min(run->ids.count, load * (1 + static_cast<Count>(loads)))};
            const Stopwatch launch;
            if (auto divergence = integrator_->advance(position, batch, run->step, to)) return divergence;
            rate_ = static_cast<double>(batch.count) * (to - run->step) / std::max(launch.seconds(), 1e-6);
            frontier_.move(batch, to);
        } while (watch.seconds() < seconds && !stop_requested());
        return std::nullopt;
    }

    int local_slowest() const {
        int slowest = steps();
        for (const Frontier::Run& run : frontier_.runs()) slowest = std::min(slowest, run.step);
        return slowest;
    }

    void survey() {
        std::array<Count, 2> extremes = {-local_slowest(), 0};
        double work = 0;
        for (const auto& [ids, step] : frontier_.runs()) {
            extremes[1] = std::max<Count>(extremes[1], step);
            work += static_cast<double>(ids.count) * step;
        }
        comm_.reduce(std::span<Count>(extremes), MPI_MAX);
        slowest_ = static_cast<int>(-extremes[0]);
        fastest_ = static_cast<int>(extremes[1]);
        work_done_ = comm_.reduced(work, MPI_SUM);
    }

    void agree_on(const std::optional<Divergence>& mine) const {
        if (!comm_.any(mine.has_value())) return;
        const Divergence first =
            std::ranges::min(comm_.concatenate(mine ? std::vector{*mine} : std::vector<Divergence>{}));
        throw RunError(
            fmt::format("{0}: particle {1} became NaN or infinite in step {2} of {3}, at t = {4:.6g}. The "
                        "steps may be too long for "
                        "this SDE (raise {0}.steps), or its numbers too large for the precision",
                        plan_.name, first.id, first.step, steps(), plan_.dynamics.times[first.step]));
    }

    const Communicator& comm_;
    const Problem& problem_;
    EnsemblePlan plan_;
    IdRange owned_;
    std::vector<int> snapshot_steps_;
    Frontier frontier_;
    std::unique_ptr<Integrator> integrator_;
    int slowest_ = 0;  // the fewest and the most steps that any rank's particles have taken
    int fastest_ = 0;
    double work_done_ = 0;
    double seconds_ = 0;
    double rate_ = 0;  // particle-steps a second in this rank's last launch
};

}  // namespace

std::unique_ptr<Stage> make_ensemble_stage(const Communicator& comm, const Problem& problem,
                                           EnsemblePlan plan) {
    return std::make_unique<EnsembleStage>(comm, problem, std::move(plan));
}

}  // namespace driftback
