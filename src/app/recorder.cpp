#include "app/recorder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "app/breakdown.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "measure/column_moments.hpp"
#include "parallel/gather.hpp"

namespace driftback {
namespace {

constexpr Count most_fine_times = 10'001;
constexpr Count most_path_numbers = 1 << 24;

/// An array of NaN, unless it is there already.
Field& table_in(State& state, const Communicator& comm, const std::string& name, Count rows, int width) {
    const auto [entry, added] = state.try_emplace(name, name, Scalar::float64, rows, width, comm.owned(rows));
    if (added) {
        Points blank(entry->second.owned().count, width);
        std::ranges::fill(blank.values, NAN);
        entry->second.set_points(entry->second.owned().first, blank);
    }
    return entry->second;
}

}  // namespace

std::vector<int> spaced_steps(int steps, int count) {
    if (count == 1) return {steps};
    std::vector<int> result(count);
    for (int k = 0; k < count; ++k) result[k] = static_cast<int>(std::llround(1.0 * k * steps / (count - 1)));
    return result;
}

std::vector<int> spaced_steps(const StepFamily::Member& run, int count) {
    std::vector<int> steps = spaced_steps(static_cast<int>(run.nominal.size()) - 1, count);
    for (int& step : steps) step = run.nominal[step];
    return steps;
}

Recorder::Recorder(const Communicator& comm, const Problem& problem, const EnsemblePlan& plan,
                   const StepFamily::Member& run)
    : comm_(comm),
      problem_(problem),
      plan_(plan),
      dynamics_(run.dynamics),
      d_(dynamics_.dimension()),
      observables_(static_cast<int>(dynamics_.observables.names.size())),
      few_(plan.name + "_first") {
    const int steps = static_cast<int>(run.nominal.size()) - 1;
    steps_ = spaced_steps(
        run, plan.stepping.records.value_or(std::min(steps, std::clamp(steps / 500, 1, 10) * 10) + 1));
    const Count fine = std::min({Count{dynamics_.steps()} + 1, most_fine_times,
                                 most_path_numbers / std::max<Count>(1, plan.stepping.paths * d_)});
    fine_steps_ = spaced_steps(dynamics_.steps(), static_cast<int>(fine));
}

void Recorder::begin_paths(State& state) const {
    const Count count = plan_.stepping.paths;
    if (count == 0) return;
    const Particles all = Particles::in(state, plan_.position, dynamics_);
    state.try_emplace(few_, few_, problem_.precision, count, d_, comm_.owned(count));
    const Particles few = Particles::in(state, few_, dynamics_);
    for (const auto part : {&Particles::position, &Particles::memory, &Particles::exit_step}) {
        if (all.*part != nullptr) (few.*part)->set_points(0, gather_rows(comm_, *(all.*part), {0, count}));
    }
    table_in(state, comm_, plan_.name + "_paths", count, static_cast<int>(fine_steps_.size()) * d_);
}

void Recorder::extend_paths(State& state, Integrator& integrator, int from, int to) const {
    if (!state.contains(few_) || from == to) return;
    const Particles few = Particles::in(state, few_, dynamics_);
    const IdRange ids = few.position->owned();
    Field& table = state.at(plan_.name + "_paths");
    Points paths = table.points(ids);
    for (int step = from; ids.count > 0;) {
        auto next = std::ranges::lower_bound(fine_steps_, step);
        if (*next == step) {
            Points now = few.position->points(ids);
            problem_.data.units.to_user(now);
            for (Count i = 0; i < ids.count; ++i)
                std::copy_n(now[i], d_, paths[i] + (next - fine_steps_.begin()) * d_);
            ++next;
        }
        if (step == to) break;
        const int stop = std::min({*next, to, step + integrator.window()});
        integrator.advance(few, ids, std::exchange(step, stop), stop);
    }
    table.set_points(ids.first, paths);
}

void Recorder::record(State& state, Integrator& integrator, int step) const {
    const Particles particles = Particles::in(state, plan_.position, dynamics_);
    std::vector<double> first;
    comm_.on_root([&] {
        first = (observables_ > 0 ? integrator.observe(particles, {0, 1}, step).points({0, 1})
                                  : particles.position->points({0, 1}))
                    .values;
    });
    comm_.broadcast(first);
    const IdRange owned = particles.position->owned();
    std::optional<ColumnSums> sums;
    comm_.together([&] {
        sums.emplace(owned, first);
        if (observables_ == 0) return sums->add({*particles.position, particles.exit_step});
        for_pieces(owned, kernel_piece_rows(d_ + observables_), [&](IdRange piece) {
            check_stop();
            sums->add({integrator.observe(particles, piece, step), particles.exit_step});
        });
    });
    const auto [count, means, variances] = sums->result(comm_);
    if (count > 0 && std::ranges::any_of(means, [](const Estimate& mean) { return std::isnan(mean.value); }))
        refuse_unreal(particles, integrator, step);

    // A row holds the means, their errors, the variances and theirs, and then the observables and their
    // errors.
    Points row(1, 4 * d_ + 2 * observables_);
    const Units& units = problem_.data.units;
    for (int c = 0; c < d_; ++c) {
        row[0][c] = units.shift[c] + units.scale[c] * means[c].value;
        row[0][d_ + c] = units.scale[c] * means[c].error;
        row[0][2 * d_ + c] = units.scale[c] * units.scale[c] * variances[c].value;
        row[0][3 * d_ + c] = units.scale[c] * units.scale[c] * variances[c].error;
    }
    for (int k = 0; k < observables_; ++k) {
        row[0][4 * d_ + k] = means[d_ + k].value;
        row[0][4 * d_ + observables_ + k] = means[d_ + k].error;
    }
    table_in(state, comm_, plan_.name + "_records", std::ssize(steps_), row.dimension)
        .set_points(std::ranges::find(steps_, step) - steps_.begin(), row);
}

void Recorder::refuse_unreal(Particles particles, Integrator& integrator, int step) const {
    for (int k = 0; k < observables_; ++k) {
        std::optional<Breakdown> found;
        for_pieces(particles.position->owned(), piece_rows(d_ + observables_), [&](IdRange piece) {
            if (found) return;
            const Points values = integrator.observe(particles, piece, step).points(piece);
            const Points exits =
                particles.exit_step != nullptr ? particles.exit_step->points(piece) : Points(piece.count, 1);
            for (Count i = 0; i < piece.count && !found; ++i) {
                if (!std::isnan(values[i][d_ + k]) || exits[i][0] != 0) continue;
                Points site = particles.position->points({piece.first + i, 1});
                const Points memory =
                    particles.memory != nullptr ? particles.memory->points({piece.first + i, 1}) : Points();
                site.values.insert(site.values.end(), memory.values.begin(), memory.values.end());
                site.values.push_back(dynamics_.times[step]);
                site.dimension = static_cast<int>(site.values.size());
                found = {{step, piece.first + i}, site};
            }
        });
        found = earliest(comm_, found);
        if (!found) continue;
        const Typed formula{fmt::format("{}.observables.{} ", plan_.name, dynamics_.observables.names[k]),
                            dynamics_.observables.formulas[k]};
        if (const auto fault = formula_at_fault(problem_, {formula}, found->sites, false)) {
            throw RunError(fmt::format("{}: particle {}: {}", plan_.name, found->divergence.id, *fault));
        }
    }
}

std::vector<Estimate> Recorder::final_observables(const State& state) const {
    const Points last = gather_rows(comm_, state.at(plan_.name + "_records"), {std::ssize(steps_) - 1, 1});
    std::vector<Estimate> estimates;
    for (int k = 4 * d_; k < 4 * d_ + observables_; ++k) {
        const Estimate estimate{last[0][k], last[0][k + observables_], {}};
        estimates.push_back(std::isnan(estimate.value)
                                ? Estimate::withheld("it is not a finite number for every particle")
                                : estimate);
    }
    return estimates;
}

std::vector<double> Recorder::times_of(const std::vector<int>& steps) const {
    std::vector<double> times;
    times.reserve(steps.size());
    for (const int step : steps) times.push_back(dynamics_.times[step]);
    return times;
}

Labelled Recorder::series(const State& state, const std::optional<Exits>& exits) const {
    const auto whole = [&](const Field& field) { return gather_rows(comm_, field, {0, field.total()}, 0); };
    Labelled series{{{"time", times_of(steps_)},
                     {"component", problem_.data.names},
                     {"fine_time", times_of(fine_steps_)}},
                    {}};
    const Points records = whole(state.at(plan_.name + "_records"));
    int column = 0;
    for (const char* name : {"mean", "mean_stderr", "variance", "variance_stderr"}) {
        series.variables.push_back(
            {name, {"time", "component"}, records.columns(std::exchange(column, column + d_), d_)});
    }
    if (observables_ > 0) {
        series.dimensions.push_back({"observable", dynamics_.observables.names});
        series.variables.push_back(
            {"observables", {"time", "observable"}, records.columns(column, observables_)});
        series.variables.push_back({"observables_stderr",
                                    {"time", "observable"},
                                    records.columns(column + observables_, observables_)});
    }
    if (const auto paths = state.find(plan_.name + "_paths"); paths != state.end()) {
        series.dimensions.push_back({"particle", plan_.stepping.paths});
        series.variables.push_back(
            {"paths", {"particle", "fine_time", "component"}, whole(paths->second).values});
    }
    if (!exits) return series;
    const std::vector<Count> inside = exits->inside();
    Labelled::Variable survival{"survival", {"fine_time"}, {}};
    Labelled::Variable error{"survival_stderr", {"fine_time"}, {}};
    for (const int step : fine_steps_) {
        survival.values.push_back(share_of(inside[step], exits->particles).value);
        error.values.push_back(share_of(inside[step], exits->particles).error);
    }
    series.variables.insert(series.variables.end(), {survival, error});
    return series;
}

}  // namespace driftback
