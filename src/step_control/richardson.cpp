#include "step_control/richardson.hpp"

#include <algorithm>
#include <cmath>

namespace driftback {
namespace {

double magnitude(Difference difference) {
    return std::hypot(difference.value, difference.error);
}

}  // namespace

/// Terms of two orders may cancel at one level, which says nothing of the next.
double Richardson::Hypothesis::envelope(std::size_t level) const {
    const double own = magnitude(filtered[level]);
    return level == 0 ? own : std::max(own, ratio / 2 * magnitude(filtered[level - 1]));
}

Richardson::Bias Richardson::Hypothesis::at(double level) const {
    const std::size_t last = filtered.size() - 1;
    const double fall = std::min(ratio, 0.93);
    const double beyond = std::max(0.0, level - static_cast<double>(last));
    const double scale = std::pow(ratio, beyond);
    const double wander = slack * envelope(last);
    Difference sum{
        filtered[last].value * scale / (1 - fall),
        std::hypot(filtered[last].error, wander * std::sqrt(beyond + fall * fall)) * scale / (1 - fall)};
    Bias bias{magnitude(sum), sum.error, scale * magnitude(filtered[last])};
    for (std::size_t j = last; static_cast<double>(j) > level && j > 0; --j) {
        const Difference own = filtered[j - 1];
        sum = {sum.value + own.value, std::hypot(sum.error, own.error)};
        const double share = std::min(1.0, static_cast<double>(j) - level);
        bias = {std::lerp(bias.size, magnitude(sum), share), std::lerp(bias.doubt, sum.error, share),
                std::lerp(bias.difference, magnitude(own), share)};
    }
    return bias;
}

Richardson::Richardson(std::span<const Difference> levels, WeakOrder order, int among) {
    for (const double p : {0.0, 0.125, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0}) {
        for (const double slack : {0.04, 0.15, 0.5}) {
            if (p > order.highest) continue;
            Hypothesis h{std::exp2(-p), slack, 0, {levels[0]}};
            for (std::size_t j = 1; j < levels.size(); ++j) {
                const double expected = h.ratio * h.filtered.back().value;
                const double prior = h.ratio * std::hypot(h.filtered.back().error, slack * h.envelope(j - 1));
                const double total = std::hypot(prior, levels[j].error);
                if (total == 0) {
                    h.filtered.push_back(levels[j]);
                    continue;
                }
                // Student's t, since coarse levels can be far off; and they count for less as finer ones
                // come.
                const double surprise = std::min(std::abs(levels[j].value - expected) / total, 1e10);
                h.weight = 0.8 * h.weight - std::log(total) - 3.5 * std::log1p(surprise * surprise / 6);
                const double widened =
                    std::hypot(prior, total * std::sqrt(std::max(0.0, surprise * surprise - 9)));
                const double gain = std::pow(widened / std::hypot(widened, levels[j].error), 2);
                h.filtered.push_back(
                    {std::lerp(expected, levels[j].value, gain), std::sqrt(gain) * levels[j].error});
            }
            h.weight -=
                (1.7 + 0.7 * std::log(among)) * std::abs(std::log2(std::max(p, 0.1) / order.expected));
            hypotheses_.push_back(h);
        }
    }
    const double top = std::ranges::max_element(hypotheses_, {}, &Hypothesis::weight)->weight;
    double sum = 0;
    for (Hypothesis& h : hypotheses_) sum += h.weight = std::exp(h.weight - top);
    for (Hypothesis& h : hypotheses_) {
        h.weight /= sum;
        if (h.ratio > 0.9) stalled_ += h.weight;
    }
    std::erase_if(hypotheses_, [](const Hypothesis& h) { return h.weight < 1e-4; });
}

Richardson::Bias Richardson::at(double level) const {
    // Geometric means, which an unlikely order with a huge tail does not swamp.
    Bias logs{0, 0, 0};
    double weights = 0;
    double squares = 0;
    const double unit = hypotheses_[0].at(level).size;
    if (!(unit > 0)) return {unit, unit, unit};
    for (const Hypothesis& h : hypotheses_) {
        const auto [size, doubt, difference] = h.at(level);
        const double own = std::log(size / unit + 1e-300);
        logs = {logs.size + h.weight * own, logs.doubt + h.weight * doubt / std::max(size, 1e-300),
                logs.difference + h.weight * std::log(difference / unit + 1e-300)};
        squares += h.weight * own * own;
        weights += h.weight;
    }
    const double size = unit * std::exp(logs.size / weights);
    const double disagreement = std::max(0.0, squares / weights - std::pow(logs.size / weights, 2));
    return {size, size * std::sqrt(std::pow(logs.doubt / weights, 2) + disagreement),
            unit * std::exp(logs.difference / weights)};
}

double Richardson::level_for(double allowed, double last) const {
    constexpr double stride = 0.125;
    auto level = static_cast<double>(hypotheses_[0].filtered.size() - 1);
    while (at(level).size > allowed) {
        if (level > last) return HUGE_VAL;
        level += 1;
    }
    while (level > 0 && at(level - stride).size <= allowed) level -= stride;
    return level;
}

}  // namespace driftback
