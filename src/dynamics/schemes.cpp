#include "dynamics/schemes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace driftback {
namespace {

Exprs euler(const Step& step) {
    return plus(step.kick(step.start(step.sde.noise)), step.h, step.start(ito_drift(step.sde)));
}

/// The trapezoidal rule with an Euler predictor converges to Stratonovich's integral.
Exprs heun(const Step& step) {
    const Exprs drift = stratonovich_drift(step.sde);
    const auto increment = [&](const Site& at) {
        return plus(step.kick(at(step.sde.noise)), step.h, at(drift));
    };
    const Exprs first = increment(step.start);
    return plus(plus(Exprs(first.size()), 0.5, first), 0.5, increment(step.site(step.moved(1, first), 1)));
}

/// If the columns commute, Σ (G_j · ∇) G_k ∫∫ ∘dW_j ∘dW_k needs only the products ΔW_j ΔW_k.
Exprs milstein(const Step& step) {
    const std::vector<std::vector<int>> moved = columns_moved(step.sde);
    Exprs change =
        plus(step.kick(step.start(step.sde.noise)), step.h, step.start(stratonovich_drift(step.sde)));
    for (int j = 0; j < step.sde.brownian_motions(); ++j) {
        for (const int k : moved[j]) {
            if (k < j && std::ranges::binary_search(moved[k], j)) continue;
            const auto& [rows, entries] = step.sde.noise[k];
            const Exprs slopes = step.start(along_column(step.sde.noise[j], entries));
            const Expr integral = (j == k ? 0.5 : 1) * step.h * step.z[j] * step.z[k];
            for (std::size_t e = 0; e < rows.size(); ++e) change[rows[e]] += slopes[e] * integral;
        }
    }
    return change;
}

/// Rößler's SRA1, with J = ∫ (W − W_t) ds / h.
Exprs sra1(const Step& step) {
    const int d = step.sde.dimension();
    const Exprs drift = ito_drift(step.sde);
    const Exprs half = plus(Exprs(step.z.size()), sqrt(step.h) / 2, step.z);
    const Exprs j = plus(half, sqrt(step.h / 12), step.extra);
    const Exprs rest = plus(half, -sqrt(step.h / 12), step.extra);  // ΔW − J
    const std::vector<Column> late = Site{step.start.x, step.next_time}(step.sde.noise);
    const std::vector<Column> early = step.start(step.sde.noise);
    const bool steady = std::ranges::equal(early, late, {}, &Column::entries, &Column::entries);
    const Exprs kick =
        steady ? step.kick(early) : plus(noise_times(late, rest, d), 1, noise_times(early, j, d));
    const Exprs first = step.start(drift);
    const Site trial = step.site(plus(step.moved(0.75 * step.h, first), 1.5, noise_times(late, j, d)), 0.75);
    return plus(plus(kick, step.h / 3, first), 2 * step.h / 3, trial(drift));
}

/// Platen's explicit scheme of weak order 2. The Lévy area of columns r and k is stood in for by ± h ξ_r ξ_k.
Exprs weak2(const Step& step) {
    const Sde& sde = step.sde;
    const Expr root = sqrt(step.h);
    const Exprs drift = ito_drift(sde);
    const Exprs first = step.start(drift);
    const std::vector<Column> noise = step.start(sde.noise);
    const Exprs ahead = step.moved(step.h, first);
    const Exprs last = step.site(plus(ahead, 1, step.kick(noise)), 1)(drift);
    Exprs change = plus(plus(Exprs(first.size()), step.h / 2, first), step.h / 2, last);

    const auto pushed = [&](Exprs point, int r, double side, double share) {
        for (std::size_t e = 0; e < noise[r].rows.size(); ++e)
            point[noise[r].rows[e]] += side * root * noise[r].entries[e];
        return step.site(point, share);
    };
    const auto add = [&](int k, const Site& up, const Site& down, double own, const Expr& square) {
        const Exprs above = up(sde.noise[k].entries);
        const Exprs below = down(sde.noise[k].entries);
        for (std::size_t e = 0; e < above.size(); ++e) {
            const Expr level = above[e] == below[e] && below[e] == noise[k].entries[e]
                                   ? (2 + own) * above[e]
                                   : above[e] + below[e] + own * noise[k].entries[e];
            change[noise[k].rows[e]] +=
                root / 4 * level * step.z[k] + root / 4 * (above[e] - below[e]) * square;
        }
    };
    const bool additive = is_additive(sde);
    const bool commutes = !noncommuting_columns(sde);
    const std::vector<std::vector<int>> moved = columns_moved(sde);
    const Site end{step.start.x, step.next_time};
    for (int r = 0; r < sde.brownian_motions(); ++r) {
        if (additive) {
            add(r, end, end, 2, 0);
            continue;
        }
        add(r, pushed(ahead, r, 1, 1), pushed(ahead, r, -1, 1), 2, step.z[r] * step.z[r] - 1);
        if (moved[r].empty() || moved[r] == std::vector{r}) continue;
        const Site up = pushed(step.x, r, 1, 0);
        const Site down = pushed(step.x, r, -1, 0);
        for (const int k : moved[r]) {
            const Expr area = commutes ? 0 : (r < k ? 1 : -1) * step.extra[r] * step.extra[k];
            if (k != r) add(k, up, down, -2, step.z[r] * step.z[k] + area);
        }
    }
    return change;
}

/// No step's drift is longer than 1 (Hutzenthaler, Jentzen and Kloeden).
Exprs tamed(const Step& step) {
    const Exprs drift = step.start(ito_drift(step.sde));
    Expr square;
    for (const Expr& f : drift) square += f * f;
    const Expr size = drift.size() == 1 ? abs(drift[0]) : sqrt(square);
    return plus(step.kick(step.start(step.sde.noise)), step.h / (1 + step.h * size), drift);
}

/// The classical method of Runge and Kutta, for an equation with no noise.
Exprs rk4(const Step& step) {
    Exprs slope = step.start(step.sde.drift);
    Exprs change = plus(Exprs(slope.size()), step.h / 6, slope);
    for (const double share : {0.5, 0.5, 1.0}) {
        slope = step.site(step.moved(share * step.h, slope), share)(step.sde.drift);
        change = plus(change, step.h / (6 * share), slope);
    }
    return change;
}

Exprs exact(const Step& step) {
    const int d = step.sde.dimension();
    Exprs change(d);
    if (const std::optional<Preset>& sde = step.sde.preset) {
        const Expr decay = sde->log_m(step.next_time) - sde->log_m(step.start.t);
        const Expr variance = sde->v(step.next_time) - exp(2 * decay) * sde->v(step.start.t);
        return plus(plus(change, sqrt(max(variance, 0)), step.z), expm1(decay), step.x);
    }
    const auto [growth, shift, root] = step.sde.linear_step(step.length);
    for (int i = 0; i < d; ++i) {
        change[i] = shift[i];
        for (int j = 0; j < d; ++j) change[i] = change[i] + growth[i][j] * step.x[j] + root[i][j] * step.z[j];
    }
    return change;
}

}  // namespace

NoiseKind noise_kind(const Sde& sde) {
    if (is_additive(sde)) return NoiseKind::additive;
    return noncommuting_columns(sde) ? NoiseKind::general : NoiseKind::commutative;
}

const std::vector<Scheme>& schemes() {
    constexpr double none = std::numeric_limits<double>::infinity();
    static const std::vector<Scheme> all = {
        {"euler", euler, {{1, 1}, {0.5, 1}, {0.5, 1}}, 1, 1},
        {"heun", heun, {{1, 2}, {1, 1}, {0.5, 1}}, 2, 2},
        {"milstein", milstein, {{1, 1}, {1, 1}}, 1, 1},
        {"sra1", sra1, {{1.5, 2}}, 2, 2},
        {"weak2", weak2, {{1, 2}, {1, 2}, {0.5, 2}}, 2, 2},
        {"tamed", tamed, {{1, 1}, {0.5, 1}, {0.5, 1}}, 1, 1},
        {"exact", exact, {{none, none}}, none, 0},
        {"rk4", rk4, {}, 4, 4},
    };
    return all;
}

Count drift_evaluations(const Dynamics& dynamics) {
    if (dynamics.chain) return dynamics.chain->given_x0 ? 0 : dynamics.steps();
    const Count each = scheme_of(dynamics.method).drifts;
    return each * dynamics.steps() - (dynamics.singular_end ? each - 1 : 0);
}

double weak_order(const Dynamics& dynamics) {
    const Scheme& scheme = scheme_of(dynamics.method);
    double order = dynamics.sde.noise.empty()
                       ? scheme.order_without_noise
                       : scheme.orders.at(static_cast<std::size_t>(noise_kind(dynamics.sde))).weak;
    // A multistep chain is of second order only once its last step, which is of first, is short in log SNR.
    if (dynamics.chain) order = dynamics.chain->given_x0 ? scheme_of(Method::exact).order_without_noise : 1;
    const bool walled = !dynamics.domain.axes.empty();
    // Noise that vanishes at a wall or a truncation makes the error fall more slowly still.
    if (walled || !dynamics.sde.nonnegative.empty())
        order = std::min(order, is_additive(dynamics.sde) ? 1 : 0.5);
    for (const Accumulator& accumulator : dynamics.observables.accumulators) {
        order = std::min(order, accumulator.kind == Accumulator::Kind::integral ? 2 : (walled ? 0.5 : 1));
    }
    return order;
}

}  // namespace driftback
