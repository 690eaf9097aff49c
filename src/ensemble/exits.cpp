#include "ensemble/exits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sums/sums.hpp"

namespace driftback {
namespace {

/// Exits over time spent inside, in the steps from + 1, …, to.
struct Hazard {
    double exits = 0;
    double exposure = 0;

    Hazard(const std::vector<Count>& inside, const std::vector<double>& times, int from, int to)
        : exits(static_cast<double>(inside[from] - inside[to])) {
        for (int k = from; k < to; ++k)
            exposure += static_cast<double>(inside[k] + inside[k + 1]) * (times[k + 1] - times[k]) / 2;
    }

    double rate() const { return exits / exposure; }
};

/// The first step after which at most `count` particles are inside.
int step_with(const std::vector<Count>& inside, Count count) {
    return static_cast<int>(std::ranges::lower_bound(inside, count, std::greater()) - inside.begin());
}

/// Whether the first and the second half of the exits after `from` came at the same rate, to three errors.
bool is_steady(const std::vector<Count>& inside, const std::vector<double>& times, int from) {
    const int last = static_cast<int>(inside.size()) - 1;
    const int middle = std::clamp(step_with(inside, (inside[from] + inside[last]) / 2), from + 1, last);
    const Hazard all(inside, times, from, last);
    const Hazard early(inside, times, from, middle);
    const double share = early.exposure / all.exposure;
    return share < 1 &&
           std::abs(early.exits - share * all.exits) <= 3 * std::sqrt(all.exits * share * (1 - share));
}

void set_escape_rate(const std::vector<Count>& inside, const std::vector<double>& times,
                     ExitSummary& summary) {
    constexpr double fewest_exits = 10;
    const int last = static_cast<int>(inside.size()) - 1;
    // Faster modes die first, so the rate is taken late: in the second half of the run, or from the last
    // fifth of the particles. It may move later twice.
    const auto half = std::ranges::upper_bound(times, times.back() / 2 * (1 + 1e-12)) - times.begin() - 1;
    int from = std::min(static_cast<int>(half), step_with(inside, inside[0] / 5));
    summary.escape_rate =
        Estimate::withheld("the particles left within too few steps to show a rate; use shorter steps");
    if (inside[from] == 0) return;
    if (const Hazard late(inside, times, from, last); late.exits < fewest_exits) {
        summary.rate_bound = (late.exits + 1.5 + 1.5 * std::sqrt(1 + 1.4 * late.exits)) / late.exposure;
        summary.escape_rate.reason =
            fmt::format("only {} left after t = {:.3g}; at 95% confidence it is below {:.2g}", late.exits,
                        times[from], *summary.rate_bound);
        return;
    }
    for (int attempt = 0; attempt < 3 && from < last - 1; ++attempt) {
        const Hazard late(inside, times, from, last);
        const double h = (times.back() - times[from]) / (last - from);
        if (late.exits < fewest_exits || late.rate() * h > 0.5) return;
        if (is_steady(inside, times, from)) {
            // Dating exits at midpoints makes this ratio (2/h) tanh(λh/2).
            const double rate = 2 / h * std::atanh(late.rate() * h / 2);
            summary.escape_rate = {rate, rate / std::sqrt(late.exits), {}};
            return;
        }
        summary.escape_rate.reason =
            "the rate at which particles leave is still changing at the end; raise sde.t_end";
        from = step_with(inside, (inside[from] + inside[last]) / 2);
    }
}

Estimate time_inside(const Exits& exits, Count survivors) {
    const auto n = static_cast<double>(exits.particles);
    const auto average = [&](const auto& f) {
        double sum = static_cast<double>(survivors) * f(exits.times.back());
        for (std::size_t k = 0; k < exits.counts.size(); ++k)
            sum +=
                static_cast<double>(exits.counts[k]) * f(exit_time_of(static_cast<double>(k), exits.times));
        return sum / n;
    };
    const double mean = average([](double t) { return t; });
    return {mean, std::sqrt(average([&](double t) { return (t - mean) * (t - mean); }) / (n - 1)), {}};
}

}  // namespace

Exits Exits::tally(const Communicator& comm, const Field& exit_step, const std::vector<double>& times) {
    Exits exits{{}, exit_step.total(), times};
    comm.together([&] { exits.counts = exit_counts(exit_step, static_cast<int>(times.size()) - 1); });
    comm.reduce(std::span(exits.counts), MPI_SUM);
    return exits;
}

std::vector<Count> Exits::inside() const {
    std::vector<Count> result;
    result.reserve(counts.size());
    for (const Count count : counts) result.push_back((result.empty() ? particles : result.back()) - count);
    return result;
}

Estimate share_of(Count part, Count n) {
    const auto size = static_cast<double>(n);
    const double guarded = (static_cast<double>(part) + 0.5) / (size + 1);
    return {static_cast<double>(part) / size, std::sqrt(guarded * (1 - guarded) / size), {}};
}

ExitSummary summarise(const Exits& exits) {
    const std::vector<Count> inside = exits.inside();
    ExitSummary summary;
    summary.survivors = inside.back();
    summary.survival = share_of(inside.back(), exits.particles);
    summary.time_inside = exits.particles > 1 ? time_inside(exits, inside.back())
                                              : Estimate::withheld("one particle has no spread");
    set_escape_rate(inside, exits.times, summary);
    summary.exit_time = summary.time_inside;
    if (summary.survivors == 0 || !summary.exit_time.exists()) return summary;

    // At a steady rate λ each survivor needs 1/λ more.
    const Estimate& rate = summary.escape_rate;
    const double tail = rate.exists() ? summary.survival.value / rate.value : INFINITY;
    if (tail <= summary.time_inside.value / 10) {
        summary.exit_time.value += tail;
        summary.exit_time.error += std::hypot(summary.survival.error, tail * rate.error) / rate.value;
    } else {
        summary.exit_time = Estimate::withheld(fmt::format(
            "{} of {} particles have not left, so it is only known to be above {:.4g}; raise sde.t_end",
            summary.survivors, exits.particles, summary.time_inside.value));
    }
    return summary;
}

}  // namespace driftback
