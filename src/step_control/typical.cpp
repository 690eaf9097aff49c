#include "step_control/typical.hpp"

#include <algorithm>
#include <cmath>

#include "core/streams.hpp"
#include "formula/calculus.hpp"
#include "formula/tape.hpp"

namespace driftback {
namespace {

constexpr int probe_count = 16;

double or_zero(double value) {
    return std::isfinite(value) ? value : 0;
}

double mirrored_into(Interval bounds, double x) {
    if (x < bounds.low) x = 2 * bounds.low - x;
    if (x > bounds.high) x = 2 * bounds.high - x;
    return x >= bounds.low ? x : std::lerp(bounds.low, bounds.high, 0.43);
}

std::vector<Interval> bounds_of(const Sde& sde, const Domain& domain) {
    std::vector<Interval> bounds(sde.dimension(), {-HUGE_VAL, HUGE_VAL});
    for (std::size_t c = 0; c < domain.axes.size(); ++c) {
        if (domain.axes[c].lower.kind != Boundary::open) bounds[c].low = domain.axes[c].lower.at;
        if (domain.axes[c].upper.kind != Boundary::open) bounds[c].high = domain.axes[c].upper.at;
    }
    for (const int c : sde.nonnegative) bounds[c].low = std::max(bounds[c].low, 0.0);
    return bounds;
}

}  // namespace

Typical::Typical(const Sde& sde, const Domain& domain, const Mixture& start)
    : bounds(bounds_of(sde, domain)),
      centre(start.mean()),
      start_floor(centre.size(), HUGE_VAL),
      size(centre.size()),
      noise(centre.size()),
      travel(centre.size()),
      probes(probe_count, sde.dimension() + 1) {
    const int d = dimension();
    Exprs terms = sde.drift;
    std::ranges::copy(variances_of(sde), std::back_inserter(terms));
    for (int c = 0; c < d; ++c) {
        terms.push_back(d > most_analysed_dimension ? 0 : derivative(sde.drift[c], Expr::variable(c)));
        centre[c] = mirrored_into(bounds[c], centre[c]);
    }
    for (Count mode = 0; mode < start.modes(); ++mode) {
        const double* variances = start.variances[start.shape_of(mode)];
        const double widest = start.rotated() ? *std::max_element(variances, variances + d) : 0;
        for (int c = 0; c < d; ++c)
            start_floor[c] = std::min(start_floor[c],
                                      start.means[mode][c] - 7 * std::sqrt(std::max(widest, variances[c])));
    }
    Tape tape(terms);
    const std::vector<double> variance = start.variance();
    // A component that starts at rest is moved by others, which get their sizes first.
    for (int pass = 0; pass < 4; ++pass) {
        std::vector<double> x(d);
        for (int c = 0; c < d; ++c) x[c] = mirrored_into(bounds[c], centre[c] + 0.61 * size[c]);
        const std::span<const double> at = tape(x, {0.37 * sde.t_end});
        for (int c = 0; c < d; ++c) {
            const double memory = 1 / std::max(1 / sde.t_end, -2 * or_zero(at[2 * d + c]));
            noise[c] = noise[c] > 0 ? noise[c] : std::sqrt(or_zero(at[d + c]));
            travel[c] = travel[c] > 0 ? travel[c] : std::abs(or_zero(at[c])) * memory;
            if (size[c] > 0) continue;
            size[c] = std::hypot(std::sqrt(variance[c]), noise[c] * std::sqrt(memory));
            if (size[c] == 0) size[c] = centre[c] != 0 ? std::abs(centre[c]) : travel[c];
            size[c] = std::min(size[c] == 0 && pass == 3 ? 1 : size[c], bounds[c].width());
        }
    }
    for (int k = 0; k < probe_count; ++k) {
        const auto random = [&](int draw) { return uniform({1, Purpose::noise_probe}, k, draw); };
        for (int c = 0; c < d; ++c)
            probes[k][c] = mirrored_into(bounds[c], centre[c] + 3 * (random(c) - 0.5) * size[c]);
        probes[k][d] = sde.t_end * random(d);
    }
}

Expr Typical::without(const Expr& expr, int variable, bool positive) const {
    if (!(std::abs(degree_in(expr, variable, positive || bounds[variable].low >= 0)) < 1e-12)) return expr;
    const double any = std::exp2(std::ilogb(std::abs(centre[variable]) + size[variable]) / 2 * 2);
    return with_variable(expr, variable, any);
}

Expr Typical::reduced(Expr expr) const {
    const std::set<int> used = variables_in({&expr, 1});
    if (used.size() > 8) return expr;
    for (const int variable : used) expr = without(expr, variable);
    return expr;
}

}  // namespace driftback
