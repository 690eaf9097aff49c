#include "step_control/step_search.hpp"

#include <algorithm>
#include <cmath>

namespace driftback {
namespace {

/// Up to this many steps the goal is strict, and past the second only rough.
constexpr double cheap_steps = 200;
constexpr double costly_steps = 20'000;
constexpr double most_default_steps = 1e6;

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
      order_{barrier.pole ? 0.25 : facts.order.expected, facts.order.highest} {
    const auto unusable = std::find_if(levels.rbegin(), levels.rend(), [&](const PilotLevel& level) {
        return level.diverged || (level.resolution() < barrier.steps / 2 && !passes_barrier());
    });
    usable_ = {unusable.base(), levels.end()};
    series_.resize(facts.places.count());
    for (int q = 0; q < facts.places.count(); ++q) {
        Series& series = series_[q];
        for (std::size_t j = 0; j < usable_.size(); ++j) {
            series.differences.push_back({usable_[j].difference[q], usable_[j].error[q]});
            if (std::isnan(usable_[j].difference[q])) series = {j + 1, {}, {}};
        }
        if (!series.differences.empty())
            series.estimate.emplace(series.differences, q < facts.places.path() ? order_ : WeakOrder{1, 2},
                                    facts.places.with_goal());
    }
    if (goal.steps || usable_.empty()) {
        steps_ = goal.steps.value_or(levels.empty() ? goal.multiple : levels.back().steps);
        return;
    }
    for (int q = 0; q < facts.places.with_goal() && goal.tolerance; ++q)
        wanted_ = std::max(wanted_, steps_for(q, *goal.tolerance));
    if (!goal.tolerance)
        wanted_ = std::max(default_steps(), steps_for_pictures(goal, facts.cost) / taken_per_step());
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

double StepSearch::place_of(double steps) const {
    // Given steps are halved to whole numbers, so only the finer levels are exactly in proportion.
    return static_cast<double>(usable_.size()) - 1 + std::log2(steps / usable_.back().resolution());
}

double StepSearch::steps_for(int quantity, double allowed) const {
    const Series& series = series_[quantity];
    if (!series.estimate) return 0;
    const auto first = static_cast<double>(series.first);
    return usable_[series.first].resolution() *
           std::exp2(series.estimate->level_for(allowed, place_of(most_steps) - first));
}

Richardson::Bias StepSearch::bias_with(int quantity, double steps) const {
    const Series& series = series_[quantity];
    const double place = place_of(steps) - static_cast<double>(series.first);
    return series.estimate && place > -0.5 ? series.estimate->at(std::max(place, 0.0))
                                           : Richardson::Bias{NAN, NAN, NAN};
}

double StepSearch::sampling_error(int quantity) const {
    return usable_.back().spread[quantity] / std::sqrt(static_cast<double>(goal_.particles));
}

/// What a quantity that tends to zero is small beside.
double StepSearch::scale_of(int quantity) const {
    const int d = facts_.places.dimension;
    return quantity < 2 * d ? facts_.sizes[quantity % d] : 0;
}

double StepSearch::strict_goal(int quantity) const {
    const double value = std::abs(usable_.back().value[quantity]);
    const double fine = std::min(sampling_error(quantity), 1e-3 * (value + usable_.back().spread[quantity]));
    return goal_.tolerance.value_or(
        std::max({sampling_error(quantity) / 2, fine, 1e-5 * value, 1e-7 * scale_of(quantity)}));
}

double StepSearch::loose_goal(int quantity) const {
    const double value = std::abs(usable_.back().value[quantity]);
    const double share = facts_.places.exits && quantity == facts_.places.survival() ? 1e-4 : 0;
    return std::max({1.5 * sampling_error(quantity), 9e-4 * value, 1e-5 * scale_of(quantity), share});
}

double StepSearch::rough_goal(int quantity) const {
    const double value = std::abs(usable_.back().value[quantity]);
    // An observable that is still mostly error tends to zero, and no steps meet a goal relative to it.
    const bool observable = quantity >= facts_.places.observable(0) && quantity < facts_.places.survival();
    if (is_minor(quantity) || (observable && std::abs(usable_.back().difference[quantity]) > value / 8))
        return HUGE_VAL;
    return std::max(loose_goal(quantity), (value + usable_.back().spread[quantity]) / 100);
}

/// The spread of a component that is all but deterministic.
bool StepSearch::is_minor(int quantity) const {
    const int d = facts_.places.dimension;
    const std::vector<double>& value = usable_.back().value;
    return quantity >= d && quantity < 2 * d && value[quantity] < 0.1 * std::abs(value[quantity - d]);
}

double StepSearch::default_steps() const {
    const double per_step = taken_per_step();
    const double cheap = std::max(cheap_steps / per_step, 4 * usable_[0].resolution());
    const double in_a_second =
        8 * free_work / facts_.cost / static_cast<double>(std::max<Count>(goal_.particles, 256));
    const double costly = std::min(std::max(std::max(costly_steps, in_a_second) / per_step, 8 * cheap),
                                   std::max(cheap, most_default_steps / per_step));
    double strict = 0;
    double loose = cheap;
    double rough = 0;
    std::vector<double> minor;
    for (int q = 0; q < facts_.places.with_goal(); ++q) {
        const double own = steps_for(q, strict_goal(q));
        strict = std::max(strict, own);
        if (own <= cheap) continue;
        double enough = steps_for(q, loose_goal(q));
        const double at_least = enough > costly ? steps_for(q, rough_goal(q)) : 0;
        if (is_minor(q)) {
            minor.push_back(enough);
            continue;
        }
        // If the goal is far out of reach, the last steps would buy little.
        const double reachable = enough > costly ? bias_with(q, costly).size : 0;
        if (reachable > 2 * loose_goal(q) && series_[q].estimate->converging())
            enough = steps_for(q, 1.5 * reachable);
        loose = std::max(loose, enough);
        if (at_least * per_step <= most_default_steps) rough = std::max(rough, at_least);
    }
    const double affordable = 2 * loose;
    for (const double steps : minor) loose = steps <= affordable ? std::max(loose, steps) : loose;
    return std::max(rough, std::min({strict, loose, costly}));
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
                    goal_.steps ? free_work : std::clamp(run / 2, free_work / 4, 2 * free_work));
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
    const double place = std::max(0.0, place_of(goal_.steps ? steps_ : std::min(wanted_, 1.0 * steps_)));
    const Series* worst = nullptr;
    double doubt = 0;
    for (double most = 0.6; const Series& series : series_) {
        const auto q = static_cast<int>(&series - series_.data());
        if (q >= facts_.places.with_goal() || !series.estimate || place < static_cast<double>(series.first))
            continue;
        const Richardson::Bias bias = series.estimate->at(place - static_cast<double>(series.first));
        const double ratio =
            bias.doubt / std::max(strict_goal(q), bias.size / (is_minor(q) && !goal_.steps ? 1 : 8));
        if (!(ratio > most)) continue;
        most = ratio;
        worst = &series;
        doubt = bias.doubt;
    }
    if (worst == nullptr) return std::nullopt;

    std::optional<PilotLevel> best;
    double best_yield = 0;
    const auto consider = [&](const PilotLevel& level, const std::vector<Difference>& differences) {
        const double cost = static_cast<double>(level.particles) * cost_of(level.taken);
        const double left = Richardson(differences, order_, facts_.places.with_goal())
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
        const double fall = std::exp2(-std::min(order_.expected, 1.0));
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
    if (usable_.empty() || place_of(steps_) < -0.5) return {diverged, steps_};
    if (goal_.tolerance && wanted_ > most_steps) return {out_of_reach, steps_};
    StepChoice result{settled, steps_};
    for (int q = 0; q < facts_.places.count(); ++q) {
        const Richardson::Bias bias = bias_with(q, steps_);
        result.errors.push_back({q < facts_.places.path() ? bias.size : bias.difference});
        if (q >= facts_.places.with_goal() || !(bias.size > 2 * loose_goal(q)) ||
            (is_minor(q) && bias.size < scale_of(q) / 10))
            continue;
        const bool by_default = !goal_.steps && !goal_.tolerance;
        result.errors.back().converging =
            series_[q].estimate->converging() && (!by_default || bias.size <= 2 * rough_goal(q));
        if (by_default) result.outcome = too_costly;
    }
    return result;
}

}  // namespace driftback
