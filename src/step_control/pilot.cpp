#include "step_control/pilot.hpp"

#include <algorithm>
#include <cmath>

#include "parallel/gather.hpp"

namespace driftback {
namespace {

const std::array<std::string, 2> pilot_arrays = {"pilot_coarse", "pilot_fine"};

}  // namespace

Pilot::Pilot(const Communicator& comm, PilotTask task, PilotCursor cursor)
    : comm_(comm),
      task_(std::move(task)),
      cursor_(std::move(cursor)),
      facts_{
          Quantities(task_.family.dynamics), {}, task_.least_steps, task_.coarsens, 1, task_.typical.size} {
    for (int c = 0; c < facts_.places.dimension; ++c) facts_.sizes[c] *= task_.units.scale[c];
    const double thresholds = std::min(1e4, steps_for_thresholds(task_.family.dynamics, task_.typical));
    task_.goal.least = std::max(task_.goal.least, static_cast<int>(thresholds / 2));
    // Exit times are known to a step, and the escape rate needs many.
    if (facts_.places.exits) task_.goal.least = std::max(task_.goal.least, 100);
    facts_.least_steps = std::max({facts_.least_steps, thresholds / 8, facts_.places.exits ? 25.0 : 1});
    // Below this, given steps would not refine the cells that the features in time make.
    if (task_.goal.steps && !task_.family.time_structure.empty())
        facts_.least_steps = std::max(facts_.least_steps, 1 / task_.family.cell_share);
}

PilotCursor Pilot::cursor() const {
    PilotCursor cursor = cursor_;
    if (march_) cursor.marks = march_->marks();
    return cursor;
}

void Pilot::prepare(int run, Dynamics dynamics) {
    Run& own = runs_[run];
    const bool same_formulas = own.integrator && !bakes_in_times(dynamics) && dynamics.poles.empty();
    own.dynamics = std::move(dynamics);
    if (same_formulas) return own.integrator->retime();
    comm_.together([&] {
        own.integrator.emplace(own.dynamics, task_.precision, run == 0 ? Coupling::coarse : Coupling::fine);
    });
}

void Pilot::begin(PilotLevel level) {
    Dynamics coarse = task_.family.with_steps(level.steps).dynamics;
    for (int k = 0; k < level.halvings; ++k) coarse = refined(std::move(coarse));
    level.taken = coarse.steps();
    prepare(1, refined(coarse));
    prepare(0, std::move(coarse));
    level_ = std::move(level);
}

std::optional<StepChoice> Pilot::advance(State& state, const Start& start, double seconds) {
    if (!runs_[1].integrator) {
        prepare(1, refined(task_.family.with_steps(task_.goal.steps.value_or(task_.goal.multiple)).dynamics));
        facts_.cost = runs_[1].integrator->cost();
        facts_.order = weak_order(runs_[1].dynamics);
    }
    if (std::isinf(facts_.order.expected)) {
        return StepChoice{StepChoice::Outcome::settled,
                          StepSearch::steps_of_exact_run(task_.goal, facts_.cost),
                          std::vector<StepError>(facts_.places.count())};
    }
    if (!level_) {
        const StepSearch now = search();
        const std::optional<PilotLevel> next = now.next();
        if (!next) return now.choice();
        begin(*next);
        budget_ = now.budget();
        level_cost_ = static_cast<double>(level_->particles) * now.cost_of(level_->taken);
    }
    Run& run = runs_[cursor_.run];
    const std::string& name = pilot_arrays.at(cursor_.run);
    const Count size = level_->particles;
    if (!march_ && cursor_.marks.empty()) {
        const IdRange ids = comm_.owned(size);
        comm_.together(
            [&] { state.try_emplace(name, name, task_.precision, size, run.dynamics.dimension(), ids); });
        start(state.at(name));
        comm_.together([&] { run.integrator->start(Particles::in(state, name, run.dynamics), ids); });
        cursor_.marks = {{0, 0}};
    }
    if (!march_) march_.emplace(comm_, size, std::exchange(cursor_.marks, {}));
    const int steps = run.dynamics.steps();
    const std::optional<Breakdown> breakdown =
        march_->advance(*run.integrator, Particles::in(state, name, run.dynamics), steps, seconds);
    const double part =
        (cursor_.run + (1 + cursor_.run) * march_->particle_steps() / static_cast<double>(size) / steps) / 3;
    progress_ = std::max(progress_, (cursor_.spent + part * level_cost_) /
                                        std::max(budget_, 1.5 * (cursor_.spent + level_cost_)));
    if (!breakdown && march_->slowest() < steps) return std::nullopt;

    march_.reset();
    if (breakdown) {
        breakdown_ = breakdown;
        broken_times_ = run.dynamics.times;
    }
    cursor_.run = breakdown ? 0 : 1 - cursor_.run;
    if (cursor_.run == 0) conclude(state, breakdown.has_value());
    return std::nullopt;
}

PilotEnd Pilot::end_of(State& state, int run) {
    const Dynamics& dynamics = runs_[run].dynamics;
    const Particles particles = Particles::in(state, pilot_arrays.at(run), dynamics);
    const IdRange all{0, level_->particles};
    std::optional<Field> values;
    comm_.together([&] {
        values = runs_[run].integrator->observe(particles, particles.position->owned(), dynamics.steps());
    });
    PilotEnd end{gather_rows(comm_, *values, all), {}};
    if (particles.exit_step == nullptr) return end;
    end.exit_times = gather_rows(comm_, *particles.exit_step, all).values;
    for (double& exit : end.exit_times) exit = exit == 0 ? NAN : exit_time_of(exit, dynamics.times);
    return end;
}

void Pilot::conclude(State& state, bool diverged) {
    PilotLevel& level = *level_;
    level.diverged = diverged;
    const auto same = std::ranges::find(cursor_.levels, level.resolution(), &PilotLevel::resolution);
    const bool is_new = same == cursor_.levels.end();
    if (!diverged) {
        PilotEnd coarse = end_of(state, 0);
        PilotEnd fine = end_of(state, 1);
        const std::array<PilotEnd, 2> ends = {std::move(coarse), std::move(fine)};
        compare_ends(level, runs_[1].dynamics, task_.units, ends);
        cursor_.particle_steps += 3.0 * static_cast<double>(level.particles) * level.taken;
        cursor_.spent += level_cost_;
        if (is_new && facts_.places.dimension <= most_analysed_dimension && search().usable_levels() == 2) {
            std::vector<Interval> ranges = bulk_of(ends[1].values, facts_.places.dimension);
            for (std::size_t c = 0; c < ranges.size(); ++c)
                ranges[c] = {std::min(ranges[c].low, task_.typical.centre[c]),
                             std::max(ranges[c].high, task_.typical.centre[c])};
            const Barrier found = thinnest_barrier(runs_[1].dynamics, task_.typical, ranges);
            const bool pole = found.pole || cursor_.barrier.pole;
            if (found.steps > cursor_.barrier.steps) cursor_.barrier = found;
            cursor_.barrier.pole = pole;
        }
    }
    *(is_new ? cursor_.levels.emplace(same) : same) = std::move(level);
    level_.reset();
    std::erase_if(state, [](const auto& entry) { return entry.first.starts_with("pilot_"); });
}

}  // namespace driftback
