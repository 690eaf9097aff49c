#include "app/measure_stage.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "app/ensemble_plan.hpp"
#include "core/interrupt.hpp"
#include "core/stopwatch.hpp"
#include "formula/tape.hpp"
#include "measure/copies.hpp"
#include "measure/gelbrich.hpp"
#include "measure/kl.hpp"
#include "measure/wasserstein.hpp"

namespace driftback {
namespace {

/// Distances ignore a shift, and are more accurate without one.
Units distance_units(const Data& data, bool standardize) {
    Units units = data.units;
    std::ranges::fill(units.shift, 0);
    if (!standardize) return units;
    const std::vector<double> variance = data.law.variance();
    for (int c = 0; c < data.law.dimension(); ++c) {
        if (variance[c] > 0) units.scale[c] = 1 / std::sqrt(variance[c]);
    }
    return units;
}

/// The standard deviation that the last step of the reverse run leaves around a point of the data.
double last_step_blur(const Problem& problem, int steps) {
    const double dt = falling_times(problem.sde, problem.reverse->timetable, steps)[steps - 1];
    Exprs variances(problem.dimension());
    for (const auto& [rows, entries] : problem.sde.noise) {
        for (std::size_t e = 0; e < rows.size(); ++e) variances[rows[e]] += entries[e] * entries[e] * dt;
    }
    const double noise = std::ranges::max(Tape(variances)(problem.data.law.mean(), {dt}));
    const double eta = problem.reverse->eta;
    return std::sqrt(std::max(eta * eta * noise, problem.sde.preset ? problem.sde.preset->v(dt) : noise));
}

Json json_of_kl(const Estimate& estimate, const std::optional<Estimate>& floor, Count points) {
    if (!estimate.exists()) return json_of(estimate);
    if (floor) return floor->exists() ? json_of(Distance{estimate, *floor, points, {}}) : json_of(*floor);
    Json json = json_of(estimate);
    json["points"] = points;
    return json;
}

/// It goes on after a stop with the first metric that it had not finished.
class MeasureStage final : public Stage {
public:
    MeasureStage(const Communicator& comm, const Problem& problem, std::string name, std::string position,
                 const Json& finished)
        : comm_(comm),
          problem_(problem),
          settings_(*problem.measure),
          finished_(finished),
          name_(std::move(name)),
          position_(std::move(position)),
          metrics_(settings_.metrics) {
        if (problem.data.file && position_ == generated_position) metrics_.emplace_back("copies");
    }

    std::string name() const override { return name_; }
    std::vector<std::string> needs() const override { return {position_}; }
    std::vector<std::string> leaves() const override { return {position_}; }

    void begin(State&) override {}

    void resume(const State&, const Json& cursor) override {
        if (cursor.at("settings") != settings()) return;
        next_ = cursor.at("next");
        seconds_ = cursor.at("seconds");
        results_ = cursor.at("results");
    }

    Json cursor() const override {
        return {{"settings", settings()}, {"next", next_}, {"seconds", seconds_}, {"results", results_}};
    }

    bool done() const override { return next_ == metrics_.size(); }

    void advance(State& state, double, Progress& progress) override {
        const Stopwatch watch;
        const Data& data = problem_.data;
        const auto report = [&](double share) {
            comm_.together(check_stop);
            progress.report(static_cast<double>(next_) + share, static_cast<double>(metrics_.size()));
        };
        report(0);
        measure(metrics_[next_],
                {comm_, state.at(position_), data.law, data.held_out ? *data.held_out : data.law,
                 distance_units(data, settings_.standardize), problem_.seed, settings_.repeats, report});
        ++next_;
        seconds_ += comm_.reduced(watch.seconds(), MPI_MAX);
    }

    AnySnapshot snapshot(State&) const override { return {}; }

    StageResult finish(State&) override {
        Json summary = results_;
        summary["standardized"] = settings_.standardize;
        summary["seconds"] = seconds_;
        return {summary};
    }

private:
    Json settings() const {
        return {settings_.metrics, settings_.points, settings_.repeats, settings_.standardize};
    }

    void measure(const std::string& metric, const Comparison& comparison) {
        if (metric == "w2" || metric == "w1") {
            const Cost cost = metric == "w2" ? Cost::squared_distance : Cost::distance;
            results_[metric] = json_of(sampled_wasserstein(comparison, cost, settings_.points));
        } else if (metric == "sliced_w2") {
            results_[metric] = json_of(sliced_wasserstein(comparison));
        } else if (metric == "gelbrich") {
            results_[metric] = json_of(gelbrich_bound(comparison));
        } else if (metric == "kl") {
            const Divergences kl = kl_divergences(comparison);
            results_["kl_pq"] = json_of_kl(kl.pq, kl.floor_pq, kl.points);
            results_["kl_qp"] = json_of_kl(kl.qp, kl.floor_qp, kl.points);
        } else {
            const Estimate share =
                copied_share(comparison, last_step_blur(problem_, finished_.at("reverse").at("steps")));
            results_["copied_share"] = share.exists() ? Json(share.value) : json_of(share);
            if (share.exists()) results_["copied_share_stderr"] = share.error;
        }
    }

    const Communicator& comm_;
    const Problem& problem_;
    const MeasureSettings& settings_;
    const Json& finished_;
    std::string name_;
    std::string position_;
    std::vector<std::string> metrics_;
    std::size_t next_ = 0;
    double seconds_ = 0;
    Json results_ = Json::object();
};

}  // namespace

std::unique_ptr<Stage> make_measure_stage(const Communicator& comm, const Problem& problem, std::string name,
                                          std::string position, const Json& finished) {
    return std::make_unique<MeasureStage>(comm, problem, std::move(name), std::move(position), finished);
}

}  // namespace driftback
