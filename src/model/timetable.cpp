#include "model/timetable.hpp"

#include <algorithm>
#include <cmath>

#include "formula/tape.hpp"

namespace driftback {
namespace {

/// The noise per unit of signal, √v / m, which rises with time.
class NoiseLevel {
public:
    explicit NoiseLevel(const Preset& sde)
        : tape_(Exprs{log(sde.v(Expr::clock(Clock::time))) / 2 - sde.log_m(Expr::clock(Clock::time))}) {}

    double log_at(double t) { return tape_({}, {t})[0]; }

    /// The time that lies this share of the way from `late` to `early`, in log σ or in Karras's σ^(1/7).
    double time_between(double late, double early, double share, Spacing spacing) {
        const double top = log_at(late);
        const double drop = log_at(early) - top;
        const double goal =
            top + (spacing == Spacing::karras ? 7 * std::log(std::lerp(1, std::exp(drop / 7), share))
                                              : share * drop);
        if (share == 0 || share == 1) return share == 0 ? late : early;
        for (int halving = 0; halving < 60; ++halving) {
            const double middle = (early + late) / 2;
            (log_at(middle) < goal ? early : late) = middle;
        }
        return late;
    }

private:
    Tape tape_;
};

bool follows_noise(Spacing spacing) {
    return spacing == Spacing::karras || spacing == Spacing::log_snr;
}

/// Times from `late` to `early`, both included.
std::vector<double> spread_times(const Sde& sde, Spacing spacing, double late, double early, int count) {
    if (count == 1) return {late};
    if (!follows_noise(spacing) && spacing != Spacing::quadratic) return even_times(late, early, count - 1);
    std::vector<double> times = even_times(0, 1, count - 1);
    if (spacing == Spacing::quadratic) {
        for (double& t : times) t = std::lerp(early, late, (1 - t) * (1 - t));
        return times;
    }
    NoiseLevel noise(*sde.preset);
    for (double& t : times) t = noise.time_between(late, early, t, spacing);
    return times;
}

/// The levels that the steps start from, counted from `lowest`.
std::vector<double> chosen_levels(const Sde& sde, Spacing spacing, int lowest, int steps) {
    const Preset& chain = *sde.preset;
    const int count = chain.levels - lowest;
    std::vector<double> levels = spread_times(sde, spacing, chain.t_end, chain.end_of_level(lowest), steps);
    // These three round as NumPy's arange and linspace do, so that ties fall as they do in diffusers.
    const double stride = (count - 1.0 * count / steps) - count;
    const int whole_stride = count / steps;
    for (int k = 0; k < steps; ++k) {
        double place = levels[k] / chain.t_end * chain.levels - 1 - lowest;
        if (spacing == Spacing::trailing) place = std::nearbyint(count + k * stride) - 1;
        if (spacing == Spacing::leading) place = (steps - 1 - k) * whole_stride;
        if (spacing == Spacing::linspace && steps > 1)
            place = (steps - 1 - k) * ((count - 1.0) / (steps - 1));
        levels[k] = std::nearbyint(place);
    }
    // Levels that would repeat are pushed apart: up from the bottom, and then down from the top.
    for (int k = steps - 2; k >= 0; --k) levels[k] = std::max(levels[k], levels[k + 1] + 1);
    for (int k = 0; k < steps; ++k) levels[k] = std::min(levels[k], (k == 0 ? count : levels[k - 1]) - 1);
    return levels;
}

}  // namespace

int levels_above(const Preset& sde, double t_min) {
    return sde.levels - static_cast<int>(t_min / sde.t_end * sde.levels + 1e-9);
}

std::vector<double> falling_times(const Sde& sde, const Timetable& timetable, int steps) {
    const auto& [spacing, t_min, listed] = timetable;
    std::vector<double> times;
    if (spacing == Spacing::listed) {
        times = listed;
    } else if (sde.jumps) {
        const int lowest = sde.preset->levels - levels_above(*sde.preset, t_min);
        times = chosen_levels(sde, spacing, lowest, steps);
        for (double& t : times) t = sde.preset->end_of_level(lowest + static_cast<int>(t));
    } else if (follows_noise(spacing) && t_min == 0) {
        // There is no noise at time 0, so one last step goes there.
        times = spread_times(sde, spacing, sde.t_end, sde.t_end / std::max(1000, steps), steps);
    } else {
        return spread_times(sde, spacing, sde.t_end, t_min, steps + 1);
    }
    times.push_back(t_min);
    return times;
}

}  // namespace driftback
