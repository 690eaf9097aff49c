#include "app/grid_stage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstring>

#include "app/breakdown.hpp"
#include "app/grid_arrays.hpp"
#include "app/grid_comparison.hpp"
#include "app/grid_pass.hpp"
#include "app/grid_score.hpp"
#include "app/grid_summary.hpp"
#include "core/interrupt.hpp"
#include "grid/box.hpp"

namespace driftback {
namespace {

const char* const grid_state = "grid_state";    // of the pass that is under way
const char* const grid_values = "grid_values";  // for a snapshot
const char* const grid_records = "grid_records";
constexpr int most_boxes = 8;
constexpr double most_edge_mass = 1e-3;

/// The coarse forward pass also tries out the box.
enum Pass { coarse_forward, fine_forward, coarse_backward, fine_backward };

class GridStage final : public Stage {
public:
    GridStage(const Communicator& comm, const Problem& problem, const Json& finished)
        : comm_(comm), problem_(problem), settings_(*problem.grid), finished_(finished) {}

    std::string name() const override { return "fokker_planck"; }
    std::vector<std::string> needs() const override { return {}; }
    bool uses(const std::string& array) const override { return array.starts_with(sample_prefix("forward")); }

    std::vector<std::string> leaves() const override {
        if (problem_.uses_grid_score()) return {"", grid_box, grid_density, grid_score, grid_score_times};
        return {"", grid_box, grid_density};
    }

    void begin(State& state) override {
        comm_.together(
            [&] { grid_ = first_box(settings_.box, problem_.sde, problem_.data.law, settings_.steady); });
        store_box(comm_, state, grid_);
    }

    void resume(const State& state, const Json& cursor) override {
        if (problem_.uses_grid_score() && !cursor.at("score").get<bool>()) {
            throw InputError(
                "cannot resume with score.kind = \"grid\", because the grid was begun without keeping its "
                "score");
        }
        grid_ = load_box(comm_, state);
        index_ = cursor.at("pass");
        boxes_ = cursor.at("boxes");
        seconds_ = cursor.at("seconds");
        figures_ = cursor.at("figures");
        comparisons_ = cursor.at("comparisons");
        slices_ = {cursor.at("slice_times"), cursor.at("slice_spacing"), cursor.at("slice_change")};
        if (state.contains(grid_records)) records_ = load_whole(comm_, state, grid_records);
        if (cursor.at("within").is_null()) return;
        make_pass();
        pass_->resume(load_cells(state, grid_state), cursor.at("within"));
    }

    Json cursor() const override {
        return {{"pass", index_},
                {"within", pass_ ? pass_->cursor() : Json()},
                {"boxes", boxes_},
                {"seconds", seconds_},
                {"figures", figures_},
                {"comparisons", comparisons_},
                {"score", problem_.uses_grid_score()},
                {"slice_times", slices_.times},
                {"slice_spacing", slices_.spacing},
                {"slice_change", slices_.change}};
    }

    bool done() const override { return index_ > (settings_.backward ? fine_backward : fine_forward); }

    void advance(State& state, double seconds, Progress& progress) override {
        report(progress);
        if (pass_ && index_ == fine_forward) compare_if_due(state);
        const Stopwatch watch;
        try {
            if (!pass_) {
                start_pass(state);
            } else if (pass_->done()) {
                end_pass(state);
            } else {
                step_on(state, seconds);
            }
        } catch (const BadCell& bad) {
            const auto fault = formula_at_fault(problem_, settings_.formulas, bad.site, true);
            throw RunError(fmt::format(
                "fokker_planck: {}. The SDE must be finite at every cell; fokker_planck.lower and upper, or "
                "[domain], set the box",
                fault.value_or(fmt::format("the SDE overflows at ({:.6g})",
                                           fmt::join(bad.site[0], bad.site[0] + grid_.dimension(), ", ")))));
        }
        if (pass_) store_cells(comm_, state, grid_state, pass_->grid(), pass_->state());
        if (records_.size() > 0) store_whole(comm_, state, grid_records, records_);
        seconds_ += comm_.reduced(watch.seconds(), MPI_MAX);
    }

    AnySnapshot snapshot(State& state) const override {
        if (!pass_ || !is_fine()) return {};
        const std::vector<double> times = snapshot_times();
        const auto due = std::ranges::find(times, pass_->time());
        if (due == times.end()) return {};
        const bool backward = index_ == fine_backward;
        store_cells(comm_, state, grid_values, grid_, pass_->values());
        GridSnapshot snapshot{backward ? "backward" : name(),
                              static_cast<int>(due - times.begin()),
                              pass_->steps(),
                              settings_.steady ? INFINITY : (backward ? problem_.sde.t_end - *due : *due),
                              backward ? "u" : "density",
                              {},
                              state.at(grid_values),
                              1};
        const Units& units = problem_.data.units;
        for (int a = 0; a < grid_.dimension(); ++a) {
            snapshot.axes.push_back({problem_.variables[a], {}});
            for (int i = 0; i < grid_.axes[a].cells; ++i)
                snapshot.axes[a].centres.push_back(units.shift[a] + units.scale[a] * grid_.axes[a].centre(i));
            if (!backward) snapshot.scale /= units.scale[a];
        }
        return snapshot;
    }

    StageResult finish(State&) override {
        StageResult result{grid_summary(problem_, grid_, figures_[1], figures_[0])};
        result.summary["seconds"] = seconds_;
        if (!comparisons_.empty()) result.summary["ensemble"] = comparisons_;
        if (!settings_.steady) result.series = grid_series(problem_, records_);
        return result;
    }

private:
    bool is_fine() const { return index_ % 2 == 1; }
    bool keeps_score() const { return index_ == fine_forward && problem_.uses_grid_score(); }

    void report(Progress& progress) const {
        const double coarse = std::exp2(-grid_.dimension());
        const double within = pass_ ? pass_->time() / problem_.sde.t_end : 0;
        progress.report(
            (index_ >= coarse_backward ? 1 + coarse : 0) + (is_fine() ? coarse + within : coarse * within),
            (settings_.backward ? 2 : 1) * (1 + coarse));
    }

    std::vector<double> snapshot_times() const {
        if (settings_.snapshots < 2) return std::vector<double>(settings_.snapshots, problem_.sde.t_end);
        return even_times(0, problem_.sde.t_end, settings_.snapshots - 1);
    }

    /// The forward stage's samples by time. One within rounding of a snapshot has that one's time.
    std::map<double, const Field*> samples(const State& state) const {
        std::map<double, const Field*> found;
        for (const auto& [array, field] : state) {
            if (!uses(array) || settings_.steady || settings_.points == 0) continue;
            double t = std::stod(array.substr(sample_prefix("forward").size())) /
                       finished_.at("forward").at("steps").get<double>() * problem_.sde.t_end;
            for (const double near : snapshot_times()) t = std::abs(t - near) < 1e-12 * near ? near : t;
            found[t] = &field;
        }
        return found;
    }

    void make_pass() {
        pass_ = std::make_unique<GridPass>(comm_, problem_, is_fine() ? grid_ : grid_.coarser(),
                                           is_fine() ? 1 : 2, index_ >= coarse_backward);
    }

    void start_pass(State& state) {
        make_pass();
        try {
            pass_->start();
        } catch (const Error& error) {
            if (error.status() == ExitStatus::stopped) pass_.reset();
            throw;
        }
        if (index_ == fine_forward) after_step(state, 0);
    }

    void step_on(State& state, double seconds) {
        double stop = problem_.sde.t_end;
        std::vector<double> stops = is_fine() ? snapshot_times() : std::vector<double>();
        if (index_ == fine_forward)
            std::ranges::transform(samples(state), std::back_inserter(stops),
                                   [](const auto& entry) { return entry.first; });
        for (const double time : stops) stop = time > pass_->time() ? std::min(stop, time) : stop;
        const Stopwatch watch;
        do {
            const double change =
                pass_->step(stop, keeps_score() ? std::optional(1.5 * slices_.spacing) : std::nullopt);
            if (index_ == fine_forward) after_step(state, change);
        } while (pass_->time() < stop && !comm_.any(watch.seconds() > seconds || stop_requested()));
    }

    void after_step(State& state, double change) {
        refuse_pile_up(most_edge_mass);
        if (keeps_score())
            slices_.offer(comm_, state, grid_, problem_.sde, pass_->values(), pass_->time(), change,
                          pass_->done());
        const bool soon = records_.size() > 200 &&
                          pass_->time() < records_[records_.size() - 1][0] + problem_.sde.t_end / 1000;
        if (soon && !pass_->done()) return;
        const std::vector<double> row = pass_->record();
        records_.dimension = static_cast<int>(row.size());
        records_.append(row.data());
    }

    void refuse_pile_up(double most) const {
        for (int a = 0; a < grid_.dimension(); ++a) {
            for (const int high : {0, 1}) {
                if (pass_->edges()[a][high] <= most) continue;
                const char* key = high != 0 ? "upper" : "lower";
                const double at =
                    problem_.data.units.shift[a] + problem_.data.units.scale[a] * grid_.axes[a].side(high).at;
                throw RunError(
                    fmt::format("fokker_planck: mass piles up at the {} edge of the box, {} = {:.4g}{}. {}. "
                                "If a wall is meant, put it in [domain]",
                                key, problem_.variables[a], at,
                                settings_.steady ? "" : fmt::format(", by t = {:.4g}", pass_->time()),
                                std::isfinite(settings_.box.axes[a].side(high).at)
                                    ? fmt::format("Move fokker_planck.{} out, or leave it to be chosen", key)
                                : settings_.steady
                                    ? "It did so in every box that was tried, so there may be no steady state"
                                    : "It did so in every box that was tried; the cells may be too coarse, "
                                      "or the tails too heavy"));
            }
        }
    }

    void compare_if_due(State& state) {
        const auto all = samples(state);
        const auto due = all.find(pass_->time());
        if (due == all.end() || (!comparisons_.empty() && comparisons_.back()["time"] == due->first)) return;
        Json comparison = {{"time", due->first}};
        comparison.update(compare_with_grid(comm_, problem_, grid_, pass_->values(), *due->second));
        comparisons_.push_back(comparison);
    }

    void end_pass(State& state) {
        if (index_ == coarse_forward) ++boxes_;
        const bool new_box =
            index_ == coarse_forward && boxes_ < most_boxes &&
            (widen(grid_, settings_.box, pass_->edges()) ||
             (settings_.steady && boxes_ < most_boxes / 2 &&
              tighten(grid_, settings_.box, marginals_of(comm_, pass_->grid(), pass_->values()))));
        if (new_box) {
            store_box(comm_, state, grid_);
        } else {
            if (index_ == coarse_forward) refuse_pile_up(10 * most_edge_mass);
            figures_[index_ % 2].update(pass_->figures());
            if (index_ == fine_forward) store_cells(comm_, state, grid_density, grid_, pass_->values());
            if (keeps_score()) slices_.finish(comm_, state, grid_);
            ++index_;
        }
        pass_.reset();
        state.erase(grid_state);
        state.erase(grid_values);
    }

    const Communicator& comm_;
    const Problem& problem_;
    const GridSettings& settings_;
    const Json& finished_;
    Grid grid_;
    int index_ = coarse_forward;
    std::unique_ptr<GridPass> pass_;
    int boxes_ = 0;
    double seconds_ = 0;
    Json figures_ = Json::array({Json::object(), Json::object()});  // coarse, then fine
    Json comparisons_ = Json::array();
    ScoreSlices slices_;
    Points records_;
};

}  // namespace

std::unique_ptr<Stage> make_grid_stage(const Communicator& comm, const Problem& problem,
                                       const Json& finished) {
    return std::make_unique<GridStage>(comm, problem, finished);
}

}  // namespace driftback
