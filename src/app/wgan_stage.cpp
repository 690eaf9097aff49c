#include "app/wgan_stage.hpp"

#include <fmt/format.h>

#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "app/arrays.hpp"
#include "app/ensemble_summary.hpp"
#include "app/nearest_rows.hpp"
#include "app/recorder.hpp"
#include "app/trainer.hpp"
#include "core/backend.hpp"
#include "deck/network_file.hpp"
#include "parallel/digest.hpp"
#include "parallel/gather.hpp"
#include "transport/transport.hpp"

namespace driftback {
namespace {

constexpr Count judged_points = 2048;
constexpr int pictured_cells = 96;

/// The steepest slope of f between any two of the points.
double steepest_slope(const Points& x, const std::vector<double>& f) {
    std::vector<double> squares(x.size());
    for_each_threaded("slopes", x.size(), [&](Count i) {
        for (Count j = 0; j < i; ++j) {
            if (const double apart = squared_distance(x[i], x[j], x.dimension); apart > 0)
                squares[i] = std::max(squares[i], (f[i] - f[j]) * (f[i] - f[j]) / apart);
        }
    });
    return std::sqrt(std::ranges::max(squares));
}

Field& generated(const Communicator& comm, const Problem& problem, State& state, const Generator& generator) {
    if (!state.contains(wgan_position))
        store_rows(comm, state, wgan_position, problem.precision, problem.particles, problem.dimension(),
                   [&](IdRange ids) { return generator(problem.seed, ids); });
    return state.at(wgan_position);
}

void describe_samples(const Communicator& comm, const Problem& problem, Field& position, Json& summary) {
    add_moments(comm, problem, {&position}, problem.particles, summary);
    summary["observables"] = Json::object();
    summary["digest"] = digest_of(comm, position);
}

/// Fills the ensemble from a generator that was trained before.
class SavedWganStage final : public Stage {
public:
    SavedWganStage(const Communicator& comm, const Problem& problem) : comm_(comm), problem_(problem) {}

    std::string name() const override { return "wgan"; }
    std::vector<std::string> needs() const override { return {}; }
    std::vector<std::string> leaves() const override { return {"", wgan_position}; }
    void begin(State&) override {}
    void resume(const State&, const Json&) override {}
    Json cursor() const override { return Json::object(); }
    bool done() const override { return true; }
    void advance(State&, double, Progress&) override {}

    AnySnapshot snapshot(State& state) const override {
        if (problem_.wgan->snapshots == 0) return {};
        return Snapshot{name(), 0, 0, 0, ensemble(state), nearest_row_extras(problem_, ensemble(state))};
    }

    StageResult finish(State& state) override {
        StageResult result{{{"particles", problem_.particles}}};
        describe_samples(comm_, problem_, ensemble(state), result.summary);
        return result;
    }

private:
    Field& ensemble(State& state) const { return generated(comm_, problem_, state, *problem_.wgan->saved); }

    const Communicator& comm_;
    const Problem& problem_;
};

class WganStage final : public Stage {
public:
    WganStage(const Communicator& comm, const Problem& problem)
        : comm_(comm),
          problem_(problem),
          settings_(problem.wgan->learning),
          training_(settings_.training),
          units_(wgan_units(problem.data.law)),
          snapshot_steps_(
              spaced_steps(static_cast<int>(training_.optimiser.steps), problem.wgan->snapshots)) {}

    std::string name() const override { return "wgan"; }
    std::vector<std::string> needs() const override { return {}; }
    std::vector<std::string> leaves() const override { return {"", wgan_position}; }

    void begin(State& state) override { resume(state, {}); }

    void resume(const State& state, const Json& cursor) override {
        std::unique_ptr<Learner> learner;
        comm_.together([&] {
            const std::optional<Validation>& validation = problem_.wgan->validation;
            learner = make_wgan_learner(comm_, settings_,
                                        validation ? validation->training : problem_.data.law, units_);
            if (validation)
                learner = with_best_generator(std::move(learner), settings_, validation->rows, units_);
        });
        trainer_.emplace(comm_, name(), std::move(learner), training_.optimiser.steps, state, cursor);
    }

    Json cursor() const override { return trainer_->cursor(); }
    bool done() const override { return trainer_->done(); }

    void advance(State& state, double seconds, Progress& progress) override {
        state.erase(wgan_position);  // it was a snapshot's
        const auto next = std::ranges::upper_bound(snapshot_steps_, trainer_->step());
        trainer_->advance(state, next == snapshot_steps_.end() ? training_.optimiser.steps : *next, seconds,
                          progress);
    }

    AnySnapshot snapshot(State& state) const override {
        const Count step = trainer_->step();
        const auto due = std::ranges::find(snapshot_steps_, step);
        if (due == snapshot_steps_.end()) return {};
        return Snapshot{
            name(),
            static_cast<int>(due - snapshot_steps_.begin()),
            step,
            static_cast<double>(step),
            ensemble(state),
            done() ? nearest_row_extras(problem_, ensemble(state)) : std::vector<Snapshot::Extra>()};
    }

    StageResult finish(State& state) override {
        Field& position = ensemble(state);
        StageResult result{{{"particles", problem_.particles}}, trainer_->curves()};
        result.summary.update(trainer_->summary());
        if (problem_.wgan->validation) result.summary["validation_rows"] = problem_.wgan->validation->count;
        describe_samples(comm_, problem_, position, result.summary);
        result.summary.update(judgement(position));
        add_picture(*result.series);

        Units whole = units_;  // from the networks' to the user's
        for (int c = 0; c < problem_.dimension(); ++c) {
            whole.shift[c] = problem_.data.units.shift[c] + problem_.data.units.scale[c] * units_.shift[c];
            whole.scale[c] *= problem_.data.units.scale[c];
        }
        const std::vector<Mlp> networks = trainer_->learner().networks();
        for (const auto& [kind, mlp] : {std::pair{"generator", &networks[0]}, {"critic", &networks[1]}}) {
            Weights file = own_weights(kind, *mlp, training_.precision, problem_.data.names, whole);
            problem_.data.holdout.record(file);
            result.files[fmt::format("{}.safetensors", kind)] = file.bytes();
        }
        trainer_.reset();
        return result;
    }

private:
    Field& ensemble(State& state) const {
        const Learner& learner = trainer_->learner();
        return generated(
            comm_, problem_, state,
            {(done() ? learner.networks() : learner.latest_networks())[0], training_.precision, units_});
    }

    /// At points in the SDE's units. Double precision keeps rounding out of the slopes between near ones.
    std::vector<double> critic_at(Points x) const {
        units_.to_model(x);
        return evaluate(trainer_->learner().networks()[1], Scalar::float64, x).values;
    }

    /// Over its steepest slope the critic is 1-Lipschitz on these points, so its W₁ cannot be above the LP's.
    Json judgement(const Field& position) const {
        const Count n = std::min({problem_.particles, judged_points, Count{1 << 17} / problem_.dimension()});
        Points x = draw(problem_.data.law, {problem_.seed, Purpose::assessment_data}, {0, n});
        std::ranges::copy(gather_rows(comm_, position, {0, n}).values, std::back_inserter(x.values));
        const std::vector<double> f = critic_at(x);
        problem_.data.units.to_user(x);
        const double slope = steepest_slope(x, f);
        std::vector<double> gaps(n);
        for (Count i = 0; i < n; ++i) gaps[i] = slope > 0 ? (f[i] - f[n + i]) / slope : 0;
        const Certificate exact = wasserstein(comm_, equally_weighted(x.slice({0, n})),
                                              equally_weighted(x.slice({n, n})), Cost::distance);
        return {
            {"critic_w1", json_of(n > 1 ? mean_of(gaps) : Estimate::withheld("one particle has no spread"))},
            {"critic_lipschitz", slope},
            {"exact_w1",
             {{"value", exact.value()},
              {"stderr", 0.0},
              {"lower", exact.lower},
              {"upper", exact.upper},
              {"points", n}}}};
    }

    /// The critic over the first one or two components, with the others at their means.
    void add_picture(Labelled& series) const {
        const int axes = std::min(problem_.dimension(), 2);
        const std::vector<double> variance = problem_.data.law.variance();
        Points x(0, problem_.dimension());
        for (int cell = 0; cell < (axes == 1 ? 1 : pictured_cells) * pictured_cells; ++cell)
            x.append(units_.shift.data());
        Labelled::Variable critic{"critic", {}, {}};
        for (int a = 0; a < axes; ++a) {
            const double reach = 2.5 * (variance[a] > 0 ? std::sqrt(variance[a]) : 1);
            std::vector<double> places =
                even_times(units_.shift[a] - reach, units_.shift[a] + reach, pictured_cells - 1);
            for (Count i = 0; i < x.size(); ++i)
                x[i][a] = places[(a + 1 < axes ? i / pictured_cells : i) % pictured_cells];
            for (double& place : places)
                place = problem_.data.units.shift[a] + problem_.data.units.scale[a] * place;
            critic.dimensions.emplace_back(a == 0 ? "first" : "second");
            series.dimensions.push_back({critic.dimensions.back(), places});
        }
        critic.values = critic_at(x);
        series.variables.push_back(critic);
    }

    const Communicator& comm_;
    const Problem& problem_;
    const WganTraining& settings_;
    const Training& training_;
    Units units_;
    std::vector<int> snapshot_steps_;
    std::optional<Trainer> trainer_;
};

}  // namespace

std::unique_ptr<Stage> make_wgan_stage(const Communicator& comm, const Problem& problem) {
    if (problem.wgan->saved) return std::make_unique<SavedWganStage>(comm, problem);
    return std::make_unique<WganStage>(comm, problem);
}

}  // namespace driftback
