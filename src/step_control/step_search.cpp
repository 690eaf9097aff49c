#include "step_control/step_search.hpp"

#include <algorithm>
#include <cmath>

namespace driftback {
namespace {

/// A pilot may cost this share of its run, or so many operations, which take about a tenth of a second.
constexpr double share_of_run = 0.15;
constexpr double free_work = 5e9;

/// Three differences give the order twice.
constexpr std::size_t fewest_levels = 3;

int rounded_up(double steps, int multiple) {
    return static_cast<int>(
               std::clamp(std::ceil(steps / multiple - 1e-9), 1.0, std::floor(1.0 * most_steps / multiple))) *
           multiple;
}

std::span<const PilotLevel> usable_of(const std::vector<PilotLevel>& levels, double fewest_steps) {
    const auto unusable = std::find_if(levels.rbegin(), levels.rend(), [&](const PilotLevel& level) {
        return level.diverged || level.resolution() < fewest_steps;
    });
    return {unusable.base(), levels.end()};
}

/// Enough to draw paths and survival curves, if that costs next to nothing.
double steps_for_pictures(const StepGoal& goal, double cost) {
    return std::min(100.0, free_work / 4 / cost / static_cast<double>(goal.particles));
}

}  // namespace

int StepSearch::steps_of_exact_run(const StepGoal& goal, double cost) {
    return goal.steps.value_or(
        rounded_up(std::max(steps_for_pictures(goal, cost), 1.0 * goal.least), goal.multiple));
}

StepSearch::StepSearch(const StepGoal& goal, const StepFacts& facts, const std::vector<PilotLevel>& levels,
                       const Barrier& barrier, double spent)
    : goal_(goal),
      facts_(facts),
      levels_(levels),
      barrier_(barrier),
      spent_(spent),
      usable_(usable_of(levels, passes_barrier() ? 0 : barrier.steps / 2)),
      ladder_(goal, facts, usable_, {barrier.pole ? 0.25 : facts.order.expected, facts.order.highest}) {
    if (goal.steps || usable_.empty()) {
        steps_ = goal.steps.value_or(levels.empty() ? goal.multiple : levels.back().steps);
        return;
    }
    for (int q = 0; q < facts.places.with_goal() && goal.tolerance; ++q)
        wanted_ = std::max(wanted_, ladder_.steps_for(q, *goal.tolerance));
    if (!goal.tolerance)
        wanted_ = std::max(ladder_.default_steps(8 * free_work),
                           steps_for_pictures(goal, facts.cost) / taken_per_step());
    // The run has more particles than the pilot, and so meets worse ones.
    const double stable = (usable_.size() < levels.size() ? 2 : 1) * usable_[0].resolution();
    steps_ =
        rounded_up(passes_barrier() ? 1000 : std::max({wanted_, stable, 1.0 * goal.least}), goal.multiple);
}

bool StepSearch::passes_barrier() const {
    return barrier_.steps / 2 >
           (goal_.steps ? *goal_.steps : (goal_.tolerance ? most_steps : 5 * costly_steps));
}

double StepSearch::taken_per_step() const {
    return levels_.empty() ? 1 : levels_.back().taken / levels_.back().resolution();
}

double StepSearch::cost_of(double taken) const {
    // The coarse run draws the fine one's noise, and each end point is looked at on the host.
    return 3.4 * taken * facts_.cost + 600.0 * facts_.places.count();
}

double StepSearch::budget() const {
    const double per_step = taken_per_step();
    // Steps that are chosen from far coarser levels often turn out to be too many.
    const double steps =
        goal_.steps || levels_.empty() ? steps_ : std::min<double>(steps_, 16 * levels_.back().resolution());
    const double run = static_cast<double>(goal_.particles) * steps * per_step * facts_.cost;
    return std::max(share_of_run * run,
                    goal_.steps ? free_work : std::clamp(run / 3, free_work / 4, 2 * free_work));
}

PilotLevel StepSearch::sized(PilotLevel level) const {
    const double afforded = budget() / 12 / cost_of(level.taken);
    const Count usual = std::clamp(static_cast<Count>(afforded) / 64 * 64, Count{64}, Count{2048});
    level.particles = std::min(goal_.pilot_particles.value_or(usual),
                               largest_pilot(goal_.particles, facts_.places.count()));
    return level;
}

PilotLevel StepSearch::first_level() const {
    int steps = rounded_up(std::min(facts_.least_steps, costly_steps), goal_.multiple);
    if (goal_.steps) {
        int halvings = 0;
        while (facts_.coarsens && halvings < 6 &&
               *goal_.steps >> (halvings + 1) >= std::max(16.0, facts_.least_steps))
            ++halvings;
        steps = static_cast<int>(std::lround(std::ldexp(*goal_.steps, -halvings)));
    }
    return sized({steps, 0, 0, steps});
}

std::optional<PilotLevel> StepSearch::finer_level() const {
    const PilotLevel& last = levels_.back();
    PilotLevel level{2 * last.steps, 0, 0, 2 * last.taken};
    if (goal_.steps) {
        // The levels above the given steps are those steps halved, whatever their spacing.
        const auto below = static_cast<int>(std::lround(std::log2(*goal_.steps / (2 * last.resolution()))));
        level.steps = static_cast<int>(std::lround(std::ldexp(*goal_.steps, -std::max(below, 0))));
        level.halvings = std::max(-below, 0);
    }
    const double most = last.diverged ? most_default_steps : most_steps / 2.0;
    if (last.taken >= most || level.halvings > (last.diverged ? 0 : 6)) return std::nullopt;
    return sized(level);
}

std::optional<PilotLevel> StepSearch::most_telling_level() const {
    const double place =
        std::max(0.0, ladder_.place_of(goal_.steps ? steps_ : std::min(wanted_, 1.0 * steps_)));
    const Ladder::Series* worst = nullptr;
    double doubt = 0;
    double most_doubt = goal_.steps ? 0.6 : 0.45;  // as a share of what a quantity may be off by
    for (int q = 0; q < facts_.places.with_goal(); ++q) {
        const Ladder::Series& series = ladder_.series(q);
        if (!series.estimate || place < static_cast<double>(series.first)) continue;
        const Richardson::Bias bias = series.estimate->at(place - static_cast<double>(series.first));
        const double ratio = bias.doubt / std::max(ladder_.strict_goal(q),
                                                   bias.size / (ladder_.is_minor(q) && !goal_.steps ? 1 : 8));
        if (!(ratio > most_doubt)) continue;
        most_doubt = ratio;
        worst = &series;
        doubt = bias.doubt;
    }
    if (worst == nullptr) return std::nullopt;

    // Each candidate is judged by the doubt that would be left if it came out as expected.
    std::optional<PilotLevel> best;
    double best_yield = 0;
    const auto consider = [&](const PilotLevel& level, const std::vector<Difference>& differences) {
        const double cost = static_cast<double>(level.particles) * cost_of(level.taken);
        const double left = Richardson(differences, ladder_.order(), facts_.places.with_goal())
                                .at(place - static_cast<double>(worst->first))
                                .doubt;
        const double gain = 1 - left / doubt;
        if (spent_ + cost > budget() || gain < 0.04 || gain / cost <= best_yield) return;
        best_yield = gain / cost;
        best = level;
    };
    const Count most = largest_pilot(goal_.particles, facts_.places.count());
    for (std::size_t j = 0; j < worst->differences.size() && !goal_.pilot_particles; ++j) {
        PilotLevel level = usable_[worst->first + j];
        const auto before = static_cast<double>(level.particles);
        const double afforded = (budget() - spent_) / cost_of(level.taken);
        level.particles = std::min(most, static_cast<Count>(std::min(6 * before, afforded)));
        std::vector<Difference> differences = worst->differences;
        differences[j].error *= std::sqrt(before / static_cast<double>(level.particles));
        differences[j].value *= std::abs(differences[j].value) < 3.5 * worst->differences[j].error
                                    ? differences[j].error / worst->differences[j].error
                                    : 1;
        if (static_cast<double>(level.particles) >= 2 * before) consider(level, differences);
    }
    if (const std::optional<PilotLevel> level = finer_level()) {
        std::vector<Difference> differences = worst->differences;
        const double fall = std::exp2(-std::min(ladder_.order().expected, 1.0));
        const double noise =
            differences.back().error *
            std::sqrt(static_cast<double>(usable_.back().particles) / static_cast<double>(level->particles));
        const double ratio = differences.size() > 1
                                 ? differences.back().value / differences[differences.size() - 2].value
                                 : fall;
        differences.push_back(
            {differences.back().value * (ratio > 0 ? std::min(ratio, 0.7) : fall), 0.7 * noise});
        consider(*level, differences);
    }
    return best;
}

std::optional<PilotLevel> StepSearch::next() const {
    if (levels_.empty()) return first_level();
    if (passes_barrier()) return std::nullopt;
    if (usable_.size() < fewest_levels) return finer_level();
    if (goal_.tolerance && wanted_ > 2 * most_steps && usable_.back().steps >= 1000) return std::nullopt;
    if (std::optional<PilotLevel> level = most_telling_level()) return level;
    // No error is carried far beyond the levels that were run.
    const double reach = steps_ / usable_.back().resolution();
    const std::optional<PilotLevel> level =
        reach > (goal_.pilot_particles ? 1.1 : 4.2) ? finer_level() : std::nullopt;
    const bool affordable =
        level && spent_ + static_cast<double>(level->particles) * cost_of(level->taken) < 1.2 * budget();
    return affordable || goal_.pilot_particles || reach > 8.4 ? level : std::nullopt;
}

StepChoice StepSearch::choice() const {
    using enum StepChoice::Outcome;
    if (passes_barrier()) return {barrier, steps_};
    if (usable_.empty() || ladder_.place_of(steps_) < -0.5) return {diverged, steps_};
    if (goal_.tolerance && wanted_ > most_steps) return {out_of_reach, steps_};
    StepChoice result{settled, steps_};
    for (int q = 0; q < facts_.places.count(); ++q) {
        const Richardson::Bias bias = ladder_.bias_with(q, steps_);
        result.errors.push_back({q < facts_.places.path() ? bias.size : bias.difference});
        if (q >= facts_.places.with_goal() || !ladder_.matters(q, bias.size)) continue;
        const bool by_default = !goal_.steps && !goal_.tolerance;
        result.errors.back().converging = ladder_.series(q).estimate->converging() &&
                                          (!by_default || bias.size <= 2 * ladder_.rough_goal(q));
        if (by_default) result.outcome = too_costly;
    }
    return result;
}

}  // namespace driftback
