#include "measure/pilot.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "dynamics/schemes.hpp"
#include "measure/estimate.hpp"

namespace driftback {
namespace {

/// Leaving out one batch at a time gives the errors.
constexpr int pilot_batches = 32;
constexpr double fewest_survivors = 16;

struct Tally {
    double count = 0;
    double mean = 0;
    double squares = 0;

    void add(const Tally& other) {
        if (other.count == 0) return;
        const double gap = other.mean - mean;
        count += other.count;
        mean += gap * (other.count / count);
        squares += other.squares + gap * gap * other.count * (1 - other.count / count);
    }

    double average() const { return count < fewest_survivors ? NAN : mean; }
    double deviation() const { return count < fewest_survivors ? NAN : std::sqrt(squares / count); }
};

/// Tallies by batch, run and column. After those of `PilotEnd::values` come being inside, the time inside,
/// and the squared distance between the runs.
class Tallies {
public:
    Tallies(const Dynamics& dynamics, const std::array<PilotEnd, 2>& ends)
        : width_(ends[0].values.dimension + 3), all_(2 * pilot_batches * width_) {
        const double t_end = dynamics.sde.t_end;
        for (Count i = 0; i < ends[0].values.size(); ++i) {
            const auto left = [&](int run) {
                return dynamics.domain.absorbs() && ends[run].exit_steps.values[i] != 0;
            };
            for (const int run : {0, 1}) {
                Tally* row = &all_[(2 * (i % pilot_batches) + run) * width_];
                for (int c = 0; c < inside() && !left(run); ++c) row[c].add({1, ends[run].values[i][c]});
                row[inside()].add({1, left(run) ? 0.0 : 1.0});
                row[time()].add({1, left(run) ? exit_time_of(ends[run].exit_steps.values[i],
                                                             t_end / dynamics.steps() / (1 + run))
                                              : t_end});
                if (run == 1 || left(0) || left(1)) continue;
                row[apart()].add(
                    {1, squared_distance(ends[0].values[i], ends[1].values[i], dynamics.dimension())});
            }
        }
    }

    int inside() const { return width_ - 3; }
    int time() const { return width_ - 2; }
    int apart() const { return width_ - 1; }

    Tally total(int run, int column, int without = -1) const {
        Tally sum;
        for (int b = 0; b < pilot_batches; ++b) {
            if (b != without) sum.add(all_[(2 * b + run) * width_ + column]);
        }
        return sum;
    }

    double distance() const { return std::sqrt(total(0, apart()).average()); }

    /// `quantity(run, batch left out)` of the coarse run less that of the fine one, with its jackknife error.
    template <class Quantity>
    static Estimate difference(const Quantity& quantity) {
        std::array<double, pilot_batches> values{};
        for (int b = 0; b < pilot_batches; ++b) values[b] = quantity(0, b) - quantity(1, b);
        return {quantity(0, -1) - quantity(1, -1), mean_of(values).error * (pilot_batches - 1), {}};
    }

private:
    int width_;
    std::vector<Tally> all_;
};

}  // namespace

PilotResult assess_pilot(const Dynamics& dynamics, const Units& units, std::array<PilotEnd, 2> ends) {
    const int d = dynamics.dimension();
    PilotResult result{ends[0].values.size()};
    const double standardised_apart = Tallies(dynamics, ends).distance();
    for (PilotEnd& end : ends) {
        for (Count i = 0; i < result.particles; ++i) {
            for (int c = 0; c < d; ++c) end.values[i][c] = units.shift[c] + units.scale[c] * end.values[i][c];
        }
    }
    const Tallies tallies(dynamics, ends);
    const double factor = 1 / (1 - std::exp2(-weak_order(dynamics)));
    const auto bias = [&](int column, double (Tally::*statistic)() const) {
        const Estimate gap = Tallies::difference(
            [&](int run, int without) { return (tallies.total(run, column, without).*statistic)(); });
        const Tally fine = tallies.total(1, column);
        return Bias{factor * gap.value, factor * gap.error, std::abs((fine.*statistic)()),
                    fine.deviation() * std::sqrt(static_cast<double>(result.particles) / fine.count)};
    };
    for (int c = 0; c < tallies.inside(); ++c) {
        (c < d ? result.mean : result.observables).push_back(bias(c, &Tally::average));
        if (c < d) result.deviation.push_back(bias(c, &Tally::deviation));
    }
    if (dynamics.method == Method::exact && dynamics.domain.axes.empty()) {
        result.mean = result.deviation = std::vector<Bias>(d);
        return result;
    }
    result.path_error = tallies.distance();
    result.standardised_path_error = standardised_apart;
    if (!dynamics.domain.absorbs()) return result;
    result.exits = {bias(tallies.inside(), &Tally::average), bias(tallies.time(), &Tally::average)};
    result.exits[0].error = std::max(result.exits[0].error, 1 / static_cast<double>(result.particles));
    const Estimate rate = Tallies::difference([&](int run, int without) {
        return std::log((1 - tallies.total(run, tallies.inside(), without).mean) /
                        tallies.total(run, tallies.time(), without).mean);
    });
    result.relative_rate_error = factor * std::hypot(rate.value, rate.error);
    return result;
}

}  // namespace driftback
