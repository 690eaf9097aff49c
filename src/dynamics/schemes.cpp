#include "dynamics/schemes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/interrupt.hpp"
#include "dynamics/linear_schemes.hpp"
#include "dynamics/qe.hpp"
#include "formula/scan.hpp"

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

/// The noise of Platen's scheme added to `change`. `ahead` is where the drift alone leads. The Lévy area of
/// columns r and k is stood in for by ± h ξ_r ξ_k.
Exprs plus_platen_noise(Exprs change, const Step& step, const Exprs& ahead) {
    const Sde& sde = step.sde;
    const Expr root = sqrt(step.h);
    const std::vector<Column> noise = step.start(sde.noise);
    const auto pushed = [&](Exprs point, int r, double side, double share) {
        for (std::size_t e = 0; e < noise[r].rows.size(); ++e)
            point[noise[r].rows[e]] += side * root * noise[r].entries[e];
        return step.site(point, share);
    };
    const auto add = [&](int k, const Exprs& above, const Exprs& below, double own, const Expr& square) {
        for (std::size_t e = 0; e < above.size(); ++e) {
            const Expr level = above[e] == below[e] && below[e] == noise[k].entries[e]
                                   ? (2 + own) * above[e]
                                   : above[e] + below[e] + own * noise[k].entries[e];
            change[noise[k].rows[e]] +=
                root / 4 * level * step.z[k] + root / 4 * (above[e] - below[e]) * square;
        }
    };
    if (is_additive(sde)) {
        const std::vector<Column> late = Site{step.start.x, step.next_time}(sde.noise);
        for (int r = 0; r < sde.brownian_motions(); ++r) add(r, late[r].entries, late[r].entries, 2, 0);
        return change;
    }
    const bool commutes = !noncommuting_columns(sde);
    const std::vector<std::vector<int>> moved = columns_moved(sde);
    for (int r = 0; r < sde.brownian_motions(); ++r) {
        check_stop();
        const Exprs& own = sde.noise[r].entries;
        add(r, pushed(ahead, r, 1, 1)(own), pushed(ahead, r, -1, 1)(own), 2, step.z[r] * step.z[r] - 1);
        if (moved[r].empty() || moved[r] == std::vector{r}) continue;
        // All at once, since they may share most of their parts.
        std::vector<Column> others;
        for (const int k : moved[r]) others.push_back(sde.noise[k]);
        const std::vector<Column> up = pushed(step.x, r, 1, 0)(others);
        const std::vector<Column> down = pushed(step.x, r, -1, 0)(others);
        for (std::size_t place = 0; place < others.size(); ++place) {
            const int k = moved[r][place];
            const Expr area = commutes ? 0 : (r < k ? 1 : -1) * step.extra[r] * step.extra[k];
            if (k != r) add(k, up[place].entries, down[place].entries, -2, step.z[r] * step.z[k] + area);
        }
    }
    return change;
}

/// Platen's explicit scheme of weak order 2.
Exprs weak2(const Step& step) {
    const Exprs drift = ito_drift(step.sde);
    const Exprs first = step.start(drift);
    const Exprs ahead = step.moved(step.h, first);
    const Exprs last = step.site(plus(ahead, 1, step.kick(step.start(step.sde.noise))), 1)(drift);
    return plus_platen_noise(plus(plus(Exprs(first.size()), step.h / 2, first), step.h / 2, last), step,
                             ahead);
}

/// Strang's splitting: half a step of the drift by Heun's rule, the noise by Platen's, and the other half. It
/// is stable for steps twice as long as `weak2`, and the noise's midpoint rule has the smaller error.
Exprs splitting(const Step& step) {
    const Exprs drift = ito_drift(step.sde);
    const auto drifted = [&](const Exprs& change, const Site& from, double to) {
        const Exprs first = from(drift);
        const Exprs last = step.site(step.moved(1, plus(change, step.h / 2, first)), to)(drift);
        return plus(plus(change, step.h / 4, first), step.h / 4, last);
    };
    Exprs change = drifted(Exprs(drift.size()), step.start, 0.5);
    Step middle = step;
    middle.x = step.moved(1, change);
    middle.site = [&](const Exprs& point, double) { return step.site(point, 0.5); };
    middle.start = middle.site(middle.x, 0);
    middle.next_time = middle.start.t;
    change = plus_platen_noise(change, middle, middle.x);
    return drifted(change, middle.site(step.moved(1, change), 0), 1);
}

/// Solves (I − h J/2) u = v by elimination in formulas. Growth is left out of J's diagonal, so that the
/// pivots stay away from zero, and a large J is cut to a band, so that it does not fill in.
class NewtonMatrix {
public:
    NewtonMatrix(const Step& step, const Exprs& drift) : d_(step.sde.dimension()), lu_(jacobian_of(drift)) {
        for (int k = 0; k < d_ * d_; ++k) lu_[k] = d_ > 16 && std::abs(k / d_ - k % d_) > 2 ? 0 : lu_[k];
        lu_ = step.start(lu_);
        for (int k = 0; k < d_ * d_; ++k)
            lu_[k] = k / d_ == k % d_ ? 1 - step.h / 2 * min(lu_[k], 0) : -step.h / 2 * lu_[k];
        for (int k = 0; k < d_; ++k) {
            at(k, k) = 1 / at(k, k);
            for (int i = k + 1; i < d_; ++i) {
                at(i, k) = at(i, k) * at(k, k);
                for (int j = k + 1; j < d_ && !at(i, k).is(0); ++j) at(i, j) += -(at(i, k) * at(k, j));
            }
        }
    }

    Exprs solve(Exprs v) {
        for (int i = 0; i < d_; ++i) {
            for (int j = 0; j < i; ++j) v[i] += -(at(i, j) * v[j]);
        }
        for (int i = d_ - 1; i >= 0; --i) {
            for (int j = i + 1; j < d_; ++j) v[i] += -(at(i, j) * v[j]);
            v[i] = at(i, i) * v[i];
        }
        return v;
    }

private:
    Expr& at(int i, int j) { return lu_[i * d_ + j]; }

    int d_;
    Exprs lu_;
};

/// The drift-implicit trapezoidal rule with Platen's noise, solved by two Newton steps. It has the right
/// stationary variance for a linear drift however stiff.
Exprs implicit(const Step& step) {
    const Exprs drift = ito_drift(step.sde);
    const Exprs none(drift.size());
    NewtonMatrix matrix(step, drift);
    const Exprs first = step.start(drift);
    const Exprs trial = matrix.solve(plus(step.kick(step.start(step.sde.noise)), step.h, first));
    const Exprs last = step.site(step.moved(1, trial), 1)(drift);
    const Exprs defect = plus(plus(plus(none, -1, trial), step.h / 2, first), step.h / 2, last);
    const Exprs ahead = step.moved(1, matrix.solve(plus(none, step.h, first)));
    return plus(trial, 1, matrix.solve(plus_platen_noise(defect, step, ahead)));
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

/// A wall at an edge of dimension δ acts over a layer that holds a share h^(δ/2) of the particles, which a
/// mirror gets wrong. Absorption reaches that layer with a chance of h^(1 − δ/2).
double order_at_edges(const Dynamics& dynamics) {
    const bool matched = dynamics.method == Method::qe;
    double order = matched ? 1.5 : 0.75;
    if (dynamics.domain.axes.empty()) return order;
    for (const Edge& edge : dynamics.structure.edges) {
        const auto [lower, upper] = dynamics.domain.axes[edge.component];
        for (const auto [at, dimension] : edge.ends) {
            const Boundary kind = (upper.kind != Boundary::open && at == upper.at ? upper : lower).kind;
            if (kind == Boundary::reflecting && !matched) order = std::min(order, dimension / 2);
            if (kind == Boundary::absorbing && !matched) order = std::min(order, 0.25);
            if (kind == Boundary::absorbing && dimension < 2 - 1e-3)
                order = std::min({order, 1.0, 1 - dimension / 2});
        }
    }
    return std::max(order, 0.1);
}

Exprs exact(const Step& step) {
    return step.dynamics.structure.followers.empty() ? linear_transition(step) : qe_step(step);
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
        {"splitting", splitting, {{1, 2}, {1, 2}, {0.5, 2}}, 2, 4},
        {"exact", exact, {{none, none}, {none, none}}, none, 0},
        {"rk4", rk4, {}, 4, 4},
        {"exponential", exponential_step, {{1, 2}}, 2, 2},
        {"implicit", implicit, {{1, 2}, {1, 2}, {0.5, 2}}, 2, 2},
        {"baoab", baoab_step, {{1, 2}, {1, 2}, {0.5, 2}}, 2, 2},
        {"qe", qe_step, {{0.5, 2}, {0.5, 2}, {0.5, 2}}, 2, 2},
    };
    return all;
}

Count drift_evaluations(const Dynamics& dynamics) {
    if (dynamics.chain) return dynamics.chain->given_x0 ? 0 : dynamics.steps();
    const Count each = scheme_of(dynamics.method).drifts;
    return each * dynamics.steps() - (dynamics.singular_end ? each - 1 : 0);
}

int normals_per_step(const Dynamics& dynamics) {
    if (dynamics.chain || (dynamics.method == Method::exact && dynamics.sde.preset))
        return dynamics.dimension();
    if (bakes_in_times(dynamics)) return static_cast<int>(dynamics.structure.driven.size());
    return dynamics.sde.brownian_motions() + dynamics.probes;
}

bool bakes_in_times(const Dynamics& dynamics) {
    return dynamics.method == Method::exponential ||
           (dynamics.method == Method::exact && !dynamics.sde.preset && dynamics.structure.followers.empty());
}

WeakOrder weak_order(const Dynamics& dynamics) {
    const Sde& sde = dynamics.sde;
    const Scheme& scheme = scheme_of(dynamics.method);
    double own = scheme.order_without_noise;
    if (!sde.noise.empty()) own = scheme.orders.at(static_cast<std::size_t>(noise_kind(sde))).weak;
    if (dynamics.chain) own = dynamics.chain->given_x0 ? HUGE_VAL : (dynamics.chain->remembers() ? 2 : 1);
    WeakOrder order{own, own};
    // Long steps may seem to converge faster than short ones will, so what is known to limit the order does.
    const auto limit = [&](bool applies, double expected, double highest) {
        if (applies) order = {std::min(order.expected, expected), std::min(order.highest, highest)};
    };
    const Structure& structure = dynamics.structure;
    const bool edged = !structure.edges.empty();
    const bool walled = !dynamics.domain.axes.empty();
    // A multistep chain is of second order only once its last step, which is of first, is short in log SNR.
    limit((dynamics.chain && std::isfinite(own)) || dynamics.singular_end || !dynamics.poles.empty(), 1, 2);
    limit(walled, 1.5, 2);
    limit(!edged && (dynamics.domain.has(Boundary::reflecting) || !sde.nonnegative.empty()), 1, 1);
    limit(!edged && !dynamics.backward() && switches_with_state(coefficients_of(sde)), 1, 2);
    limit(structure.stiff && !sde.noise.empty(), 1, 1);
    limit(std::isfinite(structure.roughest_order), structure.roughest_order, 1);
    if (edged)
        limit(true, order_at_edges(dynamics),
              dynamics.method == Method::qe && !dynamics.domain.absorbs() ? 2 : 1);
    for (const Accumulator& accumulator : dynamics.observables.accumulators) {
        limit(true, 2, 2);
        limit(accumulator.kind == Accumulator::Kind::maximum, walled ? 0.5 : 1, 1);
    }
    return order;
}

}  // namespace driftback
