#include "measure/step_choice.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "formula/calculus.hpp"
#include "formula/tape.hpp"

namespace driftback {
namespace {

/// Past this many steps the default goal is only 1% of each quantity's size and spread.
constexpr double costly_steps = 20'000;
constexpr double most_diverging_steps = 1e6;

/// Errors as multiples of their goals, at their worst over the quantities.
struct Standing {
    double clear = 0;  // of those that stand clear of the pilot's noise
    double total = 0;  // with that noise
    double noise = 0;
};

Standing standing_of(const PilotResult& pilot, const StepGoal& goal, bool loose) {
    Standing worst;
    for (const auto* group : {&pilot.mean, &pilot.deviation, &pilot.observables, &pilot.exits}) {
        for (const auto& [value, error, size, spread] : *group) {
            const double sampling = spread / (2 * std::sqrt(static_cast<double>(goal.particles)));
            const double allowed =
                goal.tolerance.value_or(std::max(sampling, loose ? (size + spread) / 100 : 1e-6 * size));
            if (!std::isfinite(value + error) || !(allowed > 0)) continue;
            // An observable that is still mostly error tends to zero. If the state were that wrong, it would
            // show.
            if (loose && group == &pilot.observables && std::abs(value) > std::abs(size) / 4) continue;
            if (std::abs(value) > 3.5 * error) worst.clear = std::max(worst.clear, std::abs(value) / allowed);
            worst.total = std::max(worst.total, std::hypot(value, error) / allowed);
            worst.noise = std::max(worst.noise, error / allowed);
        }
    }
    return worst;
}

}  // namespace

int steps_to_follow(const Sde& sde, std::vector<double> x, double share) {
    Exprs timed = coefficients_of(sde);
    std::erase_if(timed, [](const Expr& e) { return !contains({&e, 1}, Expr::clock(Clock::time)); });
    if (timed.empty() || sde.preset) return 1;
    Expr blend;  // with unlike weights, so that they do not cancel
    for (std::size_t k = 0; k < timed.size(); ++k) blend += (2 + std::sin(k)) * timed[k];
    for (std::size_t c = 0; c < x.size(); ++c) x[c] += 0.01 * (2 + std::cos(c)) * (std::abs(x[c]) + 1);
    Tape tape({&blend, 1});
    const auto at = [&](double part) { return tape(x, {part * sde.t_end})[0]; };

    // Multiples of the golden ratio line up with no period.
    std::vector<std::pair<double, double>> probes(
        std::clamp<Count>(20'000'000 / std::ssize(parts_of({&blend, 1})) / 16, 64, 20'000));
    double mean = 0;
    for (std::size_t k = 0; k < probes.size(); ++k) {
        const double part = std::fmod(static_cast<double>(k + 1) * std::numbers::phi, 1);
        probes[k] = {part, at(part)};
        mean += probes[k].second / static_cast<double>(probes.size());
    }
    int steps = 1;
    for (; steps < costly_steps; steps = 2 * steps + 1) {
        double missed = 0;
        double variation = 0;
        for (const auto& [part, value] : probes) {
            const double step = std::floor(part * steps);
            missed +=
                std::abs(value - std::lerp(at(step / steps), at((step + 1) / steps), part * steps - step));
            variation += std::abs(value - mean) + 1e-3 * std::abs(mean);
        }
        if (!(missed > share * variation) || std::isinf(missed)) return steps;  // a pole cannot be followed
    }
    return static_cast<int>(costly_steps);
}

int StepGoal::rounded(double steps) const {
    return static_cast<int>(std::min(std::ceil(steps / multiple), std::floor(1.0 * most_steps / multiple))) *
           multiple;
}

StepOutcome StepSearch::take(const StepGoal& goal, const std::optional<PilotResult>& result) {
    using enum StepOutcome;
    if (!result) {
        if (steps >= most_diverging_steps) return diverged;
        steps = goal.rounded(4.0 * steps);
        return go_on;
    }
    const Standing now = standing_of(*result, goal, false);
    if (now.total <= 1) return met;
    const bool costly = !goal.tolerance && steps >= costly_steps;
    const double loose = standing_of(*result, goal, true).clear;
    // A quantity that tends to zero shrinks with its error, and no steps meet a goal that is relative to it.
    const double before = last_loose;
    if (loose > 0) last_loose = std::min(loose, 1e12);
    if (costly && before > 0 && loose > 0.8 * before) return too_costly;
    const double clear = costly ? loose : now.clear;
    if (costly && clear <= 1) return now.clear > 1 ? too_costly : unconfirmed;
    if (clear > 1) promised = std::min(1e12, 1.2 * steps * std::pow(clear, 1 / goal.order));
    const double limit = goal.tolerance || costly ? most_steps : costly_steps;
    if (promised > steps) {
        const bool hopeless = goal.tolerance && steps >= 1000 && promised > 2 * limit;
        if (hopeless || goal.rounded(promised) == steps) return goal.tolerance ? out_of_reach : too_costly;
        steps = goal.rounded(std::min({promised, 8.0 * steps, limit}));
    } else if (size < goal.most_pilot && now.noise > 0.4) {
        size = std::min(goal.most_pilot, 4 * size);
    } else {
        // Shorter steps bring the two runs together, unless the paths are chaotic. For the default goal it is
        // enough to have gone as far as a clear error asked.
        const bool stuck =
            (doublings > 0 && now.noise > 0.9 * last_noise) || (!goal.tolerance && promised > 0);
        if ((now.noise > 0.4 && stuck) || ++doublings > 4 || goal.rounded(2.0 * steps) == steps)
            return unconfirmed;
        last_noise = std::min(now.noise, 1e12);
        steps = goal.rounded(std::min(2.0 * steps, limit));
    }
    return go_on;
}

}  // namespace driftback
