#include "step_control/ladder.hpp"

#include <algorithm>
#include <cmath>

namespace driftback {

Ladder::Ladder(const StepGoal& goal, const StepFacts& facts, std::span<const PilotLevel> levels,
               WeakOrder order)
    : goal_(goal), facts_(facts), levels_(levels), order_(order) {
    series_.resize(facts.places.count());
    for (int q = 0; q < facts.places.count(); ++q) {
        Series& series = series_[q];
        for (std::size_t j = 0; j < levels_.size(); ++j) {
            series.differences.push_back({levels_[j].difference[q], levels_[j].error[q]});
            if (std::isnan(levels_[j].difference[q])) series = {j + 1, {}, {}};
        }
        if (!series.differences.empty())
            series.estimate.emplace(series.differences, q < facts.places.path() ? order_ : WeakOrder{1, 2},
                                    facts.places.with_goal());
    }
}

double Ladder::place_of(double steps) const {
    // Given steps are halved to whole numbers, so only the finer levels are exactly in proportion.
    return static_cast<double>(levels_.size()) - 1 + std::log2(steps / levels_.back().resolution());
}

double Ladder::steps_for(int quantity, double allowed) const {
    const Series& series = series_[quantity];
    if (!series.estimate) return 0;
    const auto first = static_cast<double>(series.first);
    return levels_[series.first].resolution() *
           std::exp2(series.estimate->level_for(allowed, place_of(most_steps) - first));
}

Richardson::Bias Ladder::bias_with(int quantity, double steps) const {
    const Series& series = series_[quantity];
    const double place = place_of(steps) - static_cast<double>(series.first);
    return series.estimate && place > -0.5 ? series.estimate->at(std::max(place, 0.0))
                                           : Richardson::Bias{NAN, NAN, NAN};
}

double Ladder::sampling_error(int quantity) const {
    return levels_.back().spread[quantity] / std::sqrt(static_cast<double>(goal_.particles));
}

/// What a quantity that tends to zero is small beside.
double Ladder::scale_of(int quantity) const {
    const int d = facts_.places.dimension;
    return quantity < 2 * d ? facts_.sizes[quantity % d] : 0;
}

double Ladder::strict_goal(int quantity) const {
    const double value = std::abs(levels_.back().value[quantity]);
    const double fine = std::min(sampling_error(quantity), 1e-3 * (value + levels_.back().spread[quantity]));
    return goal_.tolerance.value_or(
        std::max({sampling_error(quantity) / 2, fine, 1e-5 * value, 1e-7 * scale_of(quantity)}));
}

double Ladder::loose_goal(int quantity) const {
    const double value = std::abs(levels_.back().value[quantity]);
    const double share = facts_.places.exits && quantity == facts_.places.survival() ? 1e-4 : 0;
    return std::max({1.5 * sampling_error(quantity), 9e-4 * value, 1e-5 * scale_of(quantity), share});
}

double Ladder::rough_goal(int quantity) const {
    const double value = std::abs(levels_.back().value[quantity]);
    // An observable that is still mostly error tends to zero, and no steps meet a goal relative to it.
    const bool observable = quantity >= facts_.places.observable(0) && quantity < facts_.places.survival();
    if (is_minor(quantity) || (observable && std::abs(levels_.back().difference[quantity]) > value / 8))
        return HUGE_VAL;
    return std::max(loose_goal(quantity), (value + levels_.back().spread[quantity]) / 100);
}

bool Ladder::is_minor(int quantity) const {
    const int d = facts_.places.dimension;
    const std::vector<double>& value = levels_.back().value;
    return quantity >= d && quantity < 2 * d && value[quantity] < 0.1 * std::abs(value[quantity - d]);
}

double Ladder::default_steps(double spare_work) const {
    const double per_step = levels_.back().taken / levels_.back().resolution();
    const double cheap = std::max(cheap_steps / per_step, 4 * levels_[0].resolution());
    const double spare =
        spare_work / facts_.cost / static_cast<double>(std::max<Count>(goal_.particles, 256));
    const double costly = std::min(std::max(std::max(costly_steps, spare) / per_step, 8 * cheap),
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
        loose =
            std::max(loose, std::isinf(rough_goal(q)) ? std::min(enough, costly_steps / per_step) : enough);
        if (at_least * per_step <= most_default_steps) rough = std::max(rough, at_least);
    }
    const double affordable = 2 * loose;
    for (const double steps : minor) loose = steps <= affordable ? std::max(loose, steps) : loose;
    return std::max(rough, std::min({strict, loose, costly}));
}

bool Ladder::matters(int quantity, double bias) const {
    return bias > std::max(2 * loose_goal(quantity), (is_minor(quantity) ? 0.1 : 1e-3) * scale_of(quantity));
}

}  // namespace driftback
