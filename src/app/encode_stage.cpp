#include "app/encode_stage.hpp"

#include <fmt/format.h>

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "app/arrays.hpp"
#include "app/encoding.hpp"
#include "app/ensemble_plan.hpp"
#include "app/notes.hpp"
#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "dynamics/flow.hpp"
#include "dynamics/schemes.hpp"
#include "ensemble/march.hpp"

namespace driftback {
namespace {

/// Its first snapshot has the points, and its second their codes and their likelihood.
class EncodeStage final : public Stage {
public:
    EncodeStage(const Communicator& comm, const Problem& problem)
        : comm_(comm),
          problem_(problem),
          settings_(*problem.encode),
          d_(problem.dimension()),
          encoding_(comm, problem) {}

    std::string name() const override { return "encode"; }
    std::vector<std::string> needs() const override { return score_arrays(problem_); }
    std::vector<std::string> leaves() const override { return {encoded_position}; }
    std::vector<std::string> notes() const override { return encode_notes(problem_); }

    void begin(State& state) override {
        store_rows(comm_, state, encoded_position, Scalar::float64, settings_.points, d_,
                   [&](IdRange ids) { return encoding_.origins(ids); });
        encoding_.start_flow(state, settings_.points);
        resume(state, {{"steps_taken", Json::array({{0, 0}})}, {"seconds", 0}});
        comm_.together([&] {
            integrator_->start(Particles::in(state, Encoding::flowing, dynamics_),
                               comm_.owned(settings_.points));
        });
    }

    void resume(const State& state, const Json& cursor) override {
        const ScoreInUse score = load_score(comm_, problem_, state, true);
        dynamics_ = {flow_with_divergence(problem_.sde, score.formula, lengths(), settings_.probes),
                     settings_.times, problem_.seed, settings_.method, score.source};
        dynamics_.probes = settings_.probes * d_;
        comm_.together([&] { integrator_.emplace(dynamics_, Scalar::float64); });
        march_.emplace(comm_, settings_.points, marks_in(cursor.at("steps_taken")));
        seconds_ = cursor.at("seconds");
    }

    Json cursor() const override {
        return {{"steps_taken", json_of(march_->marks())}, {"seconds", seconds_}};
    }
    bool done() const override { return done_; }

    void advance(State& state, double seconds, Progress& progress) override {
        const Stopwatch watch;
        if (march_->slowest() == dynamics_.steps()) {
            conclude(state);
        } else if (const auto breakdown =
                       march_->advance(*integrator_, Particles::in(state, Encoding::flowing, dynamics_),
                                       dynamics_.steps(), seconds)) {
            const auto [step, id] = breakdown->divergence;
            throw RunError(
                fmt::format("encode: point {} became NaN or infinite in step {} of {}, at t = {:.6g}. Raise "
                            "encode.steps or encode.t_min",
                            id, step, dynamics_.steps(), dynamics_.times[step]));
        }
        seconds_ += comm_.reduced(watch.seconds(), MPI_MAX);
        progress.report(march_->particle_steps(), static_cast<double>(settings_.points) * dynamics_.steps(),
                        "particle-steps");
    }

    AnySnapshot snapshot(State& state) const override {
        const Field& position = state.at(encoded_position);
        if (march_->fastest() == 0) return Snapshot{name(), 0, 0, dynamics_.times.front(), position};
        if (!done_) return {};
        Snapshot last{name(), 1, dynamics_.steps(), dynamics_.times.back(), position};
        if (encoding_.why_no_likelihood().empty())
            last.extras.push_back({"log_likelihood", [&state](IdRange ids) {
                                       return state.at(Encoding::likelihoods).points(ids).values;
                                   }});
        return last;
    }

    StageResult finish(State& state) override {
        Json summary = {{"points", settings_.points},
                        {"steps", dynamics_.steps()},
                        {"method", scheme_of(settings_.method).name},
                        {"score_evaluations", drift_evaluations(dynamics_) *
                                                  (1 + 2 * (settings_.probes > 0 ? settings_.probes : d_))},
                        {"seconds", seconds_},
                        {"notes", notes()}};
        summary.update(encoding_.estimates(dynamics_, state));
        if (problem_.precision != Scalar::float64) {
            store_rows(comm_, state, encoded_position, problem_.precision, settings_.points, d_,
                       [&](IdRange ids) { return encoding_.codes(state.at(Encoding::flowing), ids); });
        }
        integrator_.reset();
        return {summary};
    }

private:
    /// The spread of each component, over which the flow changes.
    Exprs lengths() const {
        Exprs lengths;
        for (const double variance : problem_.data.law.variance()) {
            lengths.push_back(
                sqrt((variance > 0 ? variance : 1) +
                     (problem_.sde.preset ? problem_.sde.preset->v(Expr::clock(Clock::time)) : 0)));
        }
        return lengths;
    }

    void conclude(State& state) {
        const Field& flow = state.at(Encoding::flowing);
        store_rows(comm_, state, encoded_position, Scalar::float64, settings_.points, d_,
                   [&](IdRange ids) { return encoding_.codes(flow, ids); });
        if (encoding_.why_no_likelihood().empty())
            store_rows(comm_, state, Encoding::likelihoods, Scalar::float64, settings_.points, 1,
                       [&](IdRange ids) { return encoding_.log_likelihood(flow, ids); });
        done_ = true;
    }

    const Communicator& comm_;
    const Problem& problem_;
    const EncodeSettings& settings_;
    int d_;
    Encoding encoding_;
    Dynamics dynamics_;
    std::optional<Integrator> integrator_;
    std::optional<March> march_;
    bool done_ = false;
    double seconds_ = 0;
};

}  // namespace

std::unique_ptr<Stage> make_encode_stage(const Communicator& comm, const Problem& problem) {
    return std::make_unique<EncodeStage>(comm, problem);
}

}  // namespace driftback
