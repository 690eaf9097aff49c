#include "step_control/pilot_level.hpp"

#include <algorithm>
#include <numeric>

namespace driftback {
namespace {

/// A statistic with each particle's influence on it. The error of any combination of statistics is that of
/// the mean of the same combination of influences.
struct Statistic {
    double value = NAN;
    std::vector<double> influence;

    double spread() const {
        const double squares = std::inner_product(influence.begin(), influence.end(), influence.begin(), 0.0);
        return std::sqrt(squares / std::max(1.0, static_cast<double>(influence.size()) - 1));
    }
};

/// Over the particles that `count`.
template <class Value, class Counts>
Statistic average(Count n, const Value& value, const Counts& counts) {
    Statistic mean{NAN, std::vector<double>(n)};
    double origin = 0;
    double sum = 0;
    double counted = 0;
    for (Count i = 0; i < n; ++i) {
        if (!counts(i)) continue;
        if (counted++ == 0) origin = value(i);
        sum += value(i) - origin;
    }
    if (counted < std::min(16.0, static_cast<double>(n))) return mean;
    mean.value = origin + sum / counted;
    const double weight = static_cast<double>(n) / counted;
    for (Count i = 0; i < n; ++i) mean.influence[i] = counts(i) ? weight * (value(i) - mean.value) : 0;
    return mean;
}

Statistic root_of(Statistic square) {
    square.value = std::sqrt(square.value);
    const double slope = square.value > 0 ? 0.5 / square.value : 0;
    for (double& influence : square.influence) influence *= slope;
    return square;
}

class LevelWriter {
public:
    LevelWriter(PilotLevel& level, const std::array<PilotEnd, 2>& ends)
        : level_(level), ends_(ends), n_(level.particles) {}

    bool inside(int run, Count i) const {
        return ends_[run].exit_times.empty() || std::isnan(ends_[run].exit_times[i]);
    }

    std::array<Statistic, 2> means(int column) const {
        return both([&](int run) {
            return average(
                n_, [&](Count i) { return ends_[run].values[i][column]; },
                [&](Count i) { return inside(run, i); });
        });
    }

    std::array<Statistic, 2> deviations(int column, const std::array<Statistic, 2>& means) const {
        return both([&](int run) {
            const auto square = [&](Count i) {
                const double off = ends_[run].values[i][column] - means[run].value;
                return off * off;
            };
            return root_of(average(n_, square, [&](Count i) { return inside(run, i); }));
        });
    }

    void add_exits(const Quantities& places, double t_end) {
        const auto all = [](Count) { return true; };
        const auto survival = both(
            [&](int run) { return average(n_, [&](Count i) { return inside(run, i) ? 1.0 : 0.0; }, all); });
        const auto time = both([&](int run) {
            return average(
                n_, [&](Count i) { return inside(run, i) ? t_end : ends_[run].exit_times[i]; }, all);
        });
        put(places.survival(), survival, 1, 1);
        put(places.time_inside(), time);
        put(places.log_rate(), both([&](int run) {
                Statistic rate{std::log((1 - survival[run].value) / time[run].value), time[run].influence};
                for (Count i = 0; i < n_; ++i)
                    rate.influence[i] = survival[run].influence[i] / (survival[run].value - 1) -
                                        time[run].influence[i] / time[run].value;
                return rate;
            }));
    }

    void add_path(int place, const std::vector<double>& scale) {
        const auto square = [&](Count i) {
            double sum = 0;
            for (std::size_t c = 0; c < scale.size(); ++c) {
                const double apart = scale[c] * (ends_[0].values[i][c] - ends_[1].values[i][c]);
                sum += apart * apart;
            }
            return sum;
        };
        put(place, {root_of(average(n_, square, [&](Count i) { return inside(0, i) && inside(1, i); })),
                    Statistic{0, std::vector<double>(n_)}});
    }

    /// The runs may differ by a whole `jump` on paths too rare for the pilot to have one.
    void put(int place, std::array<Statistic, 2> runs, double scale = 1, double jump = 0) {
        auto& [coarse, fine] = runs;
        const double root = std::sqrt(static_cast<double>(n_));
        level_.value[place] = scale * fine.value;
        level_.spread[place] = std::max(scale * fine.spread(), jump / root);
        for (Count i = 0; i < n_; ++i) coarse.influence[i] -= fine.influence[i];
        level_.error[place] = std::max(scale * coarse.spread(), jump / root) / root;
        const double difference = scale * (coarse.value - fine.value);
        level_.difference[place] =
            std::isfinite(difference + level_.error[place] + level_.spread[place]) ? difference : NAN;
    }

private:
    template <class Make>
    static std::array<Statistic, 2> both(const Make& make) {
        return {make(0), make(1)};
    }

    PilotLevel& level_;
    const std::array<PilotEnd, 2>& ends_;
    Count n_;
};

}  // namespace

void compare_ends(PilotLevel& level, const Dynamics& dynamics, const Units& units,
                  const std::array<PilotEnd, 2>& ends) {
    const Quantities places(dynamics);
    const int d = places.dimension;
    for (auto* column : {&level.difference, &level.error, &level.value, &level.spread})
        column->assign(places.count(), 0);
    LevelWriter writer(level, ends);
    for (int c = 0; c < d; ++c) {
        std::array<Statistic, 2> means = writer.means(c);
        writer.put(places.deviation(c), writer.deviations(c, means), units.scale[c]);
        writer.put(Quantities::mean(c), std::move(means), units.scale[c]);
        level.value[Quantities::mean(c)] += units.shift[c];
    }
    for (int k = 0; k < places.observables; ++k) {
        const Expr& formula = dynamics.observables.formulas[k];
        const bool indicator =
            formula.op() == Op::less && formula.rank() == Rank::varying && !dynamics.sde.noise.empty();
        writer.put(places.observable(k), writer.means(d + k), 1,
                   indicator && dynamics.method != Method::exact ? 1 : 0);
    }
    if (places.exits) writer.add_exits(places, dynamics.sde.t_end);
    writer.add_path(places.path(), units.scale);
    writer.add_path(places.path() + 1, std::vector<double>(d, 1));
}

std::vector<Interval> bulk_of(const Points& values, int dimension) {
    std::vector<Interval> ranges;
    const Count strays = values.size() / 500;
    for (int c = 0; c < dimension; ++c) {
        std::vector<double> column = values.columns(c, 1);
        std::ranges::sort(column);
        ranges.push_back({column[strays], column[column.size() - 1 - strays]});
    }
    return ranges;
}

}  // namespace driftback
