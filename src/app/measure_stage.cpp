#include "app/measure_stage.hpp"

#include <utility>

#include "app/ensemble_plan.hpp"
#include "app/nearest_rows.hpp"
#include "app/readings.hpp"
#include "app/verdict.hpp"
#include "core/interrupt.hpp"
#include "core/stopwatch.hpp"
#include "deck/laws.hpp"

namespace driftback {
namespace {

/// It goes on after a stop with the first metric that it had not finished.
class MeasureStage final : public Stage {
public:
    MeasureStage(const Communicator& comm, const Problem& problem, std::string name, std::string position)
        : comm_(comm),
          problem_(problem),
          settings_(*problem.measure),
          name_(std::move(name)),
          position_(std::move(position)) {}

    std::string name() const override { return name_; }
    std::vector<std::string> needs() const override { return {position_}; }
    std::vector<std::string> leaves() const override { return {position_}; }

    void begin(State&) override { prepare(); }

    void resume(const State&, const Json& cursor) override {
        prepare();
        if (cursor.at("settings") != settings()) return;
        next_ = cursor.at("next");
        seconds_ = cursor.at("seconds");
        results_ = cursor.at("results");
    }

    Json cursor() const override {
        return {{"settings", settings()}, {"next", next_}, {"seconds", seconds_}, {"results", results_}};
    }

    bool done() const override { return next_ == plan_.size(); }

    void advance(State& state, double, Progress& progress) override {
        const Stopwatch watch;
        double done = 0;
        const auto report = [&](double share) {
            comm_.together(check_stop);
            done = std::max(done, share);
            progress.report(static_cast<double>(next_) + done, static_cast<double>(plan_.size()));
        };
        report(0);
        const Metric& metric = *plan_[next_];
        std::optional<NearestRows> rows;
        comm_.together(
            [&] { rows = metric.name == "copies" ? nearest_rows_of(problem_.data) : std::nullopt; });
        const Comparison comparison{comm_,
                                    state.at(position_),
                                    *reference_,
                                    units_,
                                    problem_.seed,
                                    settings_.repeats,
                                    report,
                                    0,
                                    settings_.points,
                                    rows ? &*rows : nullptr};
        add_reading(results_, metric, read_metric(metric, plan_, comparison), comparison,
                    problem_.data.names);
        ++next_;
        seconds_ += comm_.reduced(watch.seconds(), MPI_MAX);
    }

    AnySnapshot snapshot(State&) const override { return {}; }

    StageResult finish(State&) override {
        Json summary = results_;
        const char* const sample = position_ == generated_position
                                       ? (problem_.wgan ? "the diffusion's samples" : "the samples")
                                       : "the WGAN's samples";
        const bool learned = position_ != generated_position || problem_.score->kind != ScoreKind::exact;
        add_verdict(summary, {sample, "the data", "data", "generated"}, problem_.dimension(),
                    learned ? caveat_on_table(problem_.data) : "");
        summary["standardized"] = settings_.standardize;
        summary["seconds"] = seconds_;
        return {summary};
    }

private:
    Json settings() const {
        return {settings_.metrics, settings_.points, settings_.repeats, settings_.standardize,
                false_alarm_rate};
    }

    void prepare() {
        comm_.together(
            [&] { reference_ = reference_of(problem_.data, problem_.confinement(), problem_.seed); });
        units_ = distance_units(problem_.data, *reference_, settings_.standardize);
        plan_ = plan_of(settings_.metrics, DataTraits::of(*reference_, units_));
    }

    const Communicator& comm_;
    const Problem& problem_;
    const MeasureSettings& settings_;
    std::string name_;
    std::string position_;
    std::unique_ptr<Reference> reference_;
    Units units_;
    std::vector<const Metric*> plan_;
    std::size_t next_ = 0;
    double seconds_ = 0;
    Json results_ = Json::object();
};

}  // namespace

std::unique_ptr<Stage> make_measure_stage(const Communicator& comm, const Problem& problem, std::string name,
                                          std::string position) {
    return std::make_unique<MeasureStage>(comm, problem, std::move(name), std::move(position));
}

}  // namespace driftback
