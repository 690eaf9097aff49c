#include "grid/turning_times.hpp"

#include <algorithm>
#include <cmath>

#include "formula/calculus.hpp"
#include "formula/tape.hpp"

namespace driftback {
namespace {

constexpr int scanned_times = 1 << 16;

bool jumps_in_time(const Expr& part) {
    return part.rank() == Rank::uniform && (part.op() == Op::less || part.op() == Op::floor);
}

/// The coefficients, their largest parts that depend on time alone, and their jumps.
Exprs watched_parts(Exprs watched) {
    if (!contains(watched, Expr::clock(Clock::time))) return {};
    for (const Expr& part : parts_of(watched)) {
        if (jumps_in_time(part)) watched.push_back(part);
        for (const Expr& argument : part.args()) {
            if (part.rank() == Rank::varying && argument.rank() == Rank::uniform) watched.push_back(argument);
        }
    }
    return watched;
}

double time_of_jump(const Expr& part, double before, double after) {
    Tape tape({&part, 1});
    const double old = tape({}, {before})[0];
    for (int k = 0; k < 30; ++k) {
        const double middle = (before + after) / 2;
        (tape({}, {middle})[0] == old ? before : after) = middle;
    }
    return after;
}

struct Trend {
    double extreme = NAN;  // the farthest that it has gone in its direction
    double time = 0;       // when it got there
    int direction = 0;
};

}  // namespace

std::vector<double> turning_times(const Exprs& coefficients, double t_end, std::vector<double> x) {
    const Exprs watched = watched_parts(coefficients);
    if (watched.empty()) return {};
    for (std::size_t c = 0; c < x.size(); ++c) x[c] += 0.01 * (2 + std::cos(c)) * (std::abs(x[c]) + 1);
    Tape tape(watched);
    std::vector<Trend> trends(watched.size());
    std::vector<double> times;
    for (int k = 0; k < scanned_times; ++k) {
        const double t = t_end * (k + 0.5) / scanned_times;
        const auto values = tape(x, {t});
        for (std::size_t w = 0; w < trends.size(); ++w) {
            Trend& trend = trends[w];
            if (!std::isfinite(trend.extreme)) trend.extreme = values[w];
            const double change = values[w] - trend.extreme;
            if (!(std::abs(change) > 1e-9 * std::abs(trend.extreme) + 1e-12)) continue;
            if (jumps_in_time(watched[w])) {
                const double jump = time_of_jump(watched[w], t - t_end / scanned_times, t);
                times.insert(times.end(), {jump - 1e-8 * t_end, jump + 1e-8 * t_end});
            } else if (change * trend.direction < 0) {
                times.push_back(trend.time);
            }
            trend = {values[w], t, change > 0 ? 1 : -1};
        }
    }
    std::ranges::sort(times);
    return times;
}

}  // namespace driftback
