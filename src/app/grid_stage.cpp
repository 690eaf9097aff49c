#include "app/grid_stage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "app/breakdown.hpp"
#include "app/grid_arrays.hpp"
#include "app/grid_comparison.hpp"
#include "app/grid_cursor.hpp"
#include "app/grid_score.hpp"
#include "app/grid_summary.hpp"
#include "core/interrupt.hpp"
#include "grid/figures.hpp"

namespace driftback {
namespace {

const char* const grid_state = "grid_state";    // of the pass that is under way
const char* const grid_values = "grid_values";  // for a snapshot
const char* const grid_records = "grid_records";
constexpr double most_edge_mass = 1e-3;

using Role = GridJob::Role;

class GridStage final : public Stage {
public:
    GridStage(const Communicator& comm, const Problem& problem, const Json& finished)
        : comm_(comm),
          problem_(problem),
          settings_(*problem.grid),
          task_{settings_, problem.sde, problem.data.law, problem.data.units, problem.uses_grid_score()},
          finished_(finished) {}

    std::string name() const override { return "fokker_planck"; }
    std::vector<std::string> needs() const override { return {}; }
    bool uses(const std::string& array) const override { return array.starts_with(sample_prefix("forward")); }

    std::vector<std::string> leaves() const override {
        if (problem_.uses_grid_score()) return {"", grid_box, grid_density, grid_score, grid_score_times};
        return {"", grid_box, grid_density};
    }

    void begin(State& state) override { use_box(state, chooser().first()); }

    void resume(const State& state, const Json& stored) override {
        if (problem_.uses_grid_score() && !stored.at("score").get<bool>()) {
            throw InputError(
                "cannot resume with score.kind = \"grid\", because the grid was begun without keeping its "
                "score");
        }
        task_.keeps_score = stored.at("score");
        box_ = load_box(comm_, state);
        const Json cursor =
            stored.contains("pass") ? migrated_grid_cursor(stored, box_, problem_.sde.t_end) : stored;
        refinement_ = refinement_in(cursor.at("refinement"));
        passes_ = cursor.at("passes");
        seconds_ = cursor.at("seconds");
        comparisons_ = cursor.at("comparisons");
        slices_ = {cursor.at("slice_times"), cursor.at("slice_spacing"), cursor.at("slice_change")};
        if (state.contains(grid_records)) records_ = load_whole(comm_, state, grid_records);
        if (cursor.contains("finished_forward")) {
            GridPass over(comm_, task_, box_, false, false);
            over.resume(load_cells(state, grid_density), pass_progress_in(cursor["finished_forward"]));
            refinement_.reported = solution_of(comm_, task_, over, false);
            refinement_.reported->negative_mass = cursor["finished_forward"]["negative_mass"];
        }
        if (cursor.at("within").is_null()) return;
        make_pass(job_in(cursor.at("job")));
        pass_->resume(load_cells(state, grid_state), pass_progress_in(cursor.at("within")));
    }

    Json cursor() const override {
        return {{"refinement", json_of(refinement_)},
                {"passes", passes_},
                {"job", json_of(job_)},
                {"within", pass_ ? json_of(pass_->progress()) : Json()},
                {"seconds", seconds_},
                {"comparisons", comparisons_},
                {"score", problem_.uses_grid_score()},
                {"slice_times", slices_.times},
                {"slice_spacing", slices_.spacing},
                {"slice_change", slices_.change}};
    }

    bool done() const override { return !pass_ && !refinement_.next(task_, box_); }

    void advance(State& state, double seconds, Progress& progress) override {
        report(progress);
        if (pass_ && job_.role == Role::reported) compare_if_due(state);
        const Stopwatch watch;
        try {
            work(state, seconds);
        } catch (const BadCell& bad) {
            if (!retreat(state)) throw explained(bad);
        } catch (const Error& error) {
            if (error.status() == ExitStatus::stopped || !retreat(state)) throw;
        }
        if (pass_) store_cells(comm_, state, grid_state, pass_->grid(), pass_->state());
        if (records_.size() > 0) store_whole(comm_, state, grid_records, records_);
        seconds_ += comm_.reduced(watch.seconds(), MPI_MAX);
    }

    AnySnapshot snapshot(State& state) const override {
        if (!pass_ || !has_snapshots()) return {};
        const std::vector<double> times = snapshot_times();
        const auto due = std::ranges::find(times, pass_->time());
        if (due == times.end()) return {};
        const bool backward = job_.role == Role::backward;
        const Grid& grid = pass_->grid();
        store_cells(
            comm_, state, grid_values, grid,
            backward ? pass_->values() : density_of_x(grid, comm_.owned(grid.cells()), pass_->values()));
        GridSnapshot snapshot{backward ? "backward" : name(),
                              static_cast<int>(due - times.begin()),
                              pass_->progress().steps,
                              settings_.steady ? INFINITY : (backward ? problem_.sde.t_end - *due : *due),
                              backward ? "u" : "density",
                              {},
                              state.at(grid_values),
                              1};
        for (int a = 0; a < grid.dimension(); ++a) {
            const GridAxis& axis = grid.axes[a];
            auto& [variable, centres, bounds] = snapshot.axes.emplace_back();
            variable = problem_.variables[a];
            for (int i = 0; i < axis.cells; ++i) {
                centres.push_back(in_users_units(a, axis.centre(i)));
                for (const int face : {i, i + 1}) bounds.push_back(in_users_units(a, axis.face(face)));
            }
            if (!backward) snapshot.scale /= problem_.data.units.scale[a];
        }
        return snapshot;
    }

    StageResult finish(State&) override {
        StageResult result{grid_summary(problem_, box_, refinement_)};
        result.summary["seconds"] = seconds_;
        if (!comparisons_.empty()) result.summary["ensemble"] = comparisons_;
        if (problem_.forward && !settings_.steady) {
            if (const auto words = disagreement(problem_, finished_.at("forward"), result.summary))
                result.summary["disagreement"] = *words;
        }
        if (!settings_.steady) result.series = grid_series(problem_, records_);
        return result;
    }

private:
    bool has_snapshots() const { return job_.role == Role::reported || job_.role == Role::backward; }
    bool keeps_score() const { return job_.role == Role::reported && problem_.uses_grid_score(); }

    double in_users_units(int axis, double x) const {
        return problem_.data.units.shift[axis] + problem_.data.units.scale[axis] * x;
    }

    /// A resumed run makes it again only if the box is still in question.
    BoxChooser& chooser() {
        if (!chooser_) comm_.together([&] { chooser_.emplace(task_); });
        return *chooser_;
    }

    void use_box(State& state, const Grid& box) {
        box_ = box;
        store_box(comm_, state, box_);
    }

    /// The number of coarse passes is not known beforehand, so each gets a share of what is left for them.
    void report(Progress& progress) const {
        const double within = pass_ ? pass_->time() / problem_.sde.t_end : 0;
        const double coarse = 0.4 * (1 - std::pow(0.7, passes_ + within));
        progress.report(
            refinement_.reported ? 1.4 + within : (pass_ && has_snapshots() ? 0.4 + within : coarse),
            settings_.backward ? 2.4 : 1.4);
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

    void work(State& state, double seconds) {
        if (!pass_) return start_pass(state);
        if (!pass_->done()) return step_on(state, seconds);
        end_pass(state);
        drop_pass(state);
    }

    void make_pass(const GridJob& job) {
        job_ = job;
        pass_ = std::make_unique<GridPass>(comm_, task_, box_.with_shape(job.shape),
                                           job.role == Role::backward, job.role == Role::shorter_steps);
    }

    void drop_pass(State& state) {
        ++passes_;
        pass_.reset();
        state.erase(grid_state);
        state.erase(grid_values);
    }

    void start_pass(State& state) {
        make_pass(*refinement_.next(task_, box_));
        try {
            pass_->start();
            // It is not marked in a checkpoint, so it does not wait for the next call.
            if (pass_->failed()) work(state, 0);
        } catch (const Error& error) {
            if (error.status() == ExitStatus::stopped) pass_.reset();
            throw;
        }
        if (job_.role == Role::reported) after_step(state, 0);
    }

    void step_on(State& state, double seconds) {
        double stop = problem_.sde.t_end;
        std::vector<double> stops = has_snapshots() ? snapshot_times() : std::vector<double>();
        if (job_.role == Role::reported)
            std::ranges::transform(samples(state), std::back_inserter(stops),
                                   [](const auto& entry) { return entry.first; });
        for (const double time : stops) stop = time > pass_->time() ? std::min(stop, time) : stop;
        const Stopwatch watch;
        do {
            const double change =
                pass_->step(stop, keeps_score() ? std::optional(1.5 * slices_.spacing) : std::nullopt);
            if (job_.role == Role::reported) after_step(state, change);
        } while (pass_->time() < stop && !comm_.any(watch.seconds() > seconds || stop_requested()));
    }

    void after_step(State& state, double change) {
        refuse_pile_up(most_edge_mass);
        if (keeps_score())
            slices_.offer(comm_, state, pass_->grid(), problem_.sde, pass_->values(), pass_->time(), change,
                          pass_->done());
        const bool soon = records_.size() > 200 &&
                          pass_->time() < records_[records_.size() - 1][0] + problem_.sde.t_end / 1000;
        if (soon && !pass_->done()) return;
        const std::vector<double> row = pass_->record();
        records_.dimension = static_cast<int>(row.size());
        records_.append(row.data());
    }

    void refuse_pile_up(double most) const {
        for (int a = 0; a < box_.dimension(); ++a) {
            for (const int high : {0, 1}) {
                if (pass_->progress().edges[a][high] > most)
                    throw RunError(pile_up_message(problem_, box_, a, high, pass_->time()));
            }
        }
    }

    void compare_if_due(State& state) {
        const auto all = samples(state);
        const auto due = all.find(pass_->time());
        if (due == all.end() || (!comparisons_.empty() && comparisons_.back()["time"] == due->first)) return;
        Json comparison = {{"time", due->first}};
        comparison.update(compare_with_grid(comm_, problem_, pass_->grid(), pass_->values(), *due->second));
        comparisons_.push_back(comparison);
    }

    void end_pass(State& state) {
        const Grid& grid = pass_->grid();
        if (job_.role == Role::backward) {
            refinement_.backward =
                integral_of(comm_, grid, pass_->values(), data_density(comm_, task_, grid));
            return;
        }
        const Solution solution = solution_of(comm_, task_, *pass_, job_.role == Role::level);
        if (job_.role == Role::shorter_steps) {
            refinement_.shorter_steps = solution;
        } else if (job_.role == Role::level) {
            if (!refinement_.box_settled) chooser();
            const auto marginals = marginals_of(comm_, grid, pass_->state());
            const auto box = refinement_.add_level(task_, chooser_, grid, solution, marginals);
            if (box) return use_box(state, *box);
            if (refinement_.box_settled || refinement_.levels.size() > 1) refuse_pile_up(30 * most_edge_mass);
        } else if (pass_->failed()) {
            throw RunError(
                "fokker_planck: no single steady state was found. The SDE may have several, or barriers so "
                "high that crossings are lost in rounding, or the cells may be too coarse for it");
        } else {
            refinement_.reported = solution;
            use_box(state, grid);
            store_cells(comm_, state, grid_density, grid, pass_->values());
            if (keeps_score()) slices_.finish(comm_, state, grid);
        }
    }

    /// A wider box may reach where the SDE overflows or has no value. Returns whether there is one to go back
    /// to.
    bool retreat(State& state) {
        if (job_.role != Role::level || !refinement_.can_retreat()) return false;
        use_box(state, refinement_.retreat(chooser()));
        drop_pass(state);
        return true;
    }

    RunError explained(const BadCell& bad) const {
        const auto fault = formula_at_fault(problem_, settings_.formulas, bad.site, true);
        return RunError(fmt::format(
            "fokker_planck: {}. The SDE must be finite at every cell; fokker_planck.lower and upper, or "
            "[domain], set the box",
            fault.value_or(fmt::format("the SDE overflows at ({:.6g})",
                                       fmt::join(bad.site[0], bad.site[0] + box_.dimension(), ", ")))));
    }

    const Communicator& comm_;
    const Problem& problem_;
    const GridSettings& settings_;
    GridProblem task_;
    const Json& finished_;
    std::optional<BoxChooser> chooser_;
    Grid box_;  // it has cells once the reported pass is over
    Refinement refinement_;
    GridJob job_{};
    std::unique_ptr<GridPass> pass_;
    int passes_ = 0;
    double seconds_ = 0;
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
