#include "step_control/edges.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "formula/calculus.hpp"
#include "formula/scan.hpp"
#include "formula/tape.hpp"

namespace driftback {
namespace {

enum class Bound { plain, vanishing_noise, singular_drift };

/// Row c of G, times `scale`.
Exprs noise_row(const Sde& sde, int c, const Expr& scale) {
    Exprs row(sde.noise.size());
    for (std::size_t k = 0; k < row.size(); ++k) {
        const auto& [rows, entries] = sde.noise[k];
        if (const auto own = std::ranges::find(rows, c); own != rows.end())
            row[k] = scale * entries[own - rows.begin()];
    }
    return row;
}

Expr product_of_rows(const Exprs& a, const Exprs& b) {
    Expr sum;
    for (std::size_t k = 0; k < a.size(); ++k) sum += a[k] * b[k];
    return sum;
}

Exprs unit_vector(Exprs row, const Typical& typical) {
    const Expr length = sqrt(product_of_rows(row, row));
    for (Expr& entry : row) {
        entry = typical.reduced(entry / length);
        if (entry.rank() != Rank::constant) entry = where(length, entry, 0);
    }
    return row;
}

bool uses(const Expr& expr, int component) {
    return contains({&expr, 1}, Expr::variable(component));
}

/// How a component's coefficients behave as it nears a bound, from their values at two small depths.
struct Approach {
    Bound kind = Bound::plain;
    bool drift_unbounded = false;
    bool pushes_out = false;
    double dimension = HUGE_VAL;  // see Edge::End; the least that was seen

    Approach(Tape& drift_and_variance, const Typical& typical, int c, double at, double inward) {
        for (Count k = 0; k < typical.probes.size(); ++k) {
            std::vector<double> x(typical.probes[k], typical.probes[k + 1]);
            const auto read = [&](double depth) {
                x[c] = at + inward * depth;
                const std::span<const double> both = drift_and_variance(x, {x.back()});
                return std::pair{inward * both[0], both[1]};
            };
            const double depth = std::max(1e-9 * typical.size[c], 1e-13 * std::abs(at));
            const auto [far_drift, far_variance] = read(100 * depth);
            const auto [drift, variance] = read(depth);
            const double power = std::log(far_variance / variance) / std::log(100);
            drift_unbounded = drift_unbounded || std::abs(drift) > 5 * std::abs(far_drift);
            if (power > 0.1 && power < 1.9) kind = Bound::vanishing_noise;
            if (std::abs(power) <= 0.1 && drift_unbounded) kind = Bound::singular_drift;
            pushes_out = pushes_out || (drift < 0 && drift < 0.5 * far_drift);
            const double ratio = 2 * drift * depth / variance;
            dimension = std::fmin(dimension, kind == Bound::singular_drift ? 1 + ratio : 2 * ratio);
        }
    }
};

/// The coordinate y of an edge, and its inverse.
void set_chart(Edge& edge, double at, double span, bool squared) {
    const Expr own = Expr::variable(edge.component);
    const Expr depth = 1 / span * (own - at);
    if (!squared) {
        edge.y = depth;
        edge.x = at + span * own;
    } else if (edge.two_sided) {
        edge.y = pow(call(Op::sin, std::numbers::pi / 2 * depth), 2);
        edge.x = at + 2 / std::numbers::pi * span * call(Op::asin, sqrt(own));
    } else {
        edge.y = depth * depth;
        edge.x = at + span * sqrt(own);
    }
}

/// Noise whose variance is x^(2 + p) throws explicit steps out to infinity, while x^−p is a square-root
/// process. So it is in the 3/2 model.
std::optional<Edge> edge_at_infinity(Tape& drift_and_variance, const Typical& typical, int c) {
    const double unit = typical.centre[c];
    if (!(typical.start_floor[c] > 0) || std::isfinite(typical.bounds[c].high) || typical.bounds[c].low > 0)
        return std::nullopt;
    std::vector<double> x(typical.probes[0], typical.probes[1]);
    const auto at = [&](double factor, int which) {
        x[c] = factor * unit;
        return drift_and_variance(x, {x.back()})[which];
    };
    const double power = std::round(1e6 * std::log2(at(1024, 1) / at(1, 1)) / 10) / 1e6 - 2;
    const bool pure = std::abs(std::log2(at(1, 1) / at(1.0 / 1024, 1)) / 10 - 2 - power) < 1e-5;
    // A drift that does not vanish at zero would be the fast-growing one in its turn.
    if (!(power > 0.2) || !pure || !(std::abs(at(1e-9, 0)) <= 0.02 * std::abs(at(1e-7, 0))))
        return std::nullopt;
    const Expr own = Expr::variable(c);
    return Edge{c, false, 1e-12, true, pow(1 / unit * own, -power), unit * pow(max(own, 1e-12), -1 / power)};
}

/// By Itô's formula.
void set_coefficients(Edge& edge, const Sde& sde, const Expr& drift, const Typical& typical) {
    const Expr own = Expr::variable(edge.component);
    const Expr stretch = derivative(edge.y, own);
    const Exprs plain = noise_row(sde, edge.component, 1);
    const Exprs row = noise_row(sde, edge.component, stretch);
    edge.variance = product_of_rows(row, row);
    edge.slope = typical.reduced(edge.variance / edge.y);
    edge.direction = unit_vector(row, typical);
    edge.inflow = stretch * drift + derivative(stretch, own) / 2 * product_of_rows(plain, plain);
    const Expr rate = derivative(drift, own);
    const bool smooth = std::ranges::none_of(switches_in({&drift, 1}),
                                             [&](const Expr& e) { return uses(e, edge.component); });
    if (edge.singular || rate.rank() == Rank::varying || !smooth) {
        edge.inflow = typical.without(edge.inflow, edge.component);
        return;
    }
    const Expr bound = substituted({&edge.x, 1}, [](const Expr&) { return 0; })[0];
    edge.rate = rate;
    edge.inflow =
        substituted({&edge.inflow, 1}, [&](const Expr& leaf) { return leaf == own ? bound : leaf; })[0];
}

/// Simpler, if it is a multiple of an edge's y, as most of a stochastic volatility model's terms are.
Expr in_terms_of(const std::vector<Edge>& edges, const Expr& expr, const Typical& typical) {
    const Expr plain = typical.reduced(expr);
    for (const Edge& edge : edges) {
        if (!uses(plain, edge.component)) continue;
        const Expr factor = typical.reduced(plain / edge.y);
        if (!uses(factor, edge.component)) return factor * edge.y;
    }
    return plain;
}

/// Splits the noise `row` into multiples of the edges' and a rest, if those multiples stay bounded.
void split_noise(Follower& follower, const Exprs& row, const Sde& sde, const Typical& typical,
                 const std::vector<Edge>& edges) {
    Exprs rest = row;
    Exprs loadings;
    std::vector<bool> taken(row.size());
    bool splits = true;
    for (const Edge& edge : edges) {
        const Exprs own = noise_row(sde, edge.component, derivative(edge.y, Expr::variable(edge.component)));
        loadings.push_back(typical.reduced(product_of_rows(row, own) / edge.variance));
        splits = splits && !uses(loadings.back(), edge.component);
        for (std::size_t k = 0; k < row.size(); ++k) {
            splits = splits && (own[k].is(0) || !taken[k]);
            taken[k] = taken[k] || !own[k].is(0);
            rest[k] += -(loadings.back() * own[k]);
        }
    }
    if (!splits || edges.empty()) {
        follower.unsplit = row;
        return;
    }
    follower.loadings = loadings;
    Tape tape(Exprs{product_of_rows(rest, rest), product_of_rows(row, row)});
    for (Count k = 0; k < typical.probes.size(); ++k) {
        const std::span<const double> both =
            tape({typical.probes[k], typical.probes[k + 1]}, {typical.probes[k][typical.dimension()]});
        if (both[0] <= 1e-20 * both[1]) continue;
        follower.variance = in_terms_of(edges, product_of_rows(rest, rest), typical);
        follower.direction = unit_vector(rest, typical);
        return;
    }
}

}  // namespace

std::vector<Edge> edges_of(const Sde& sde, const Domain& domain, const Typical& typical, Scalar precision) {
    std::vector<Edge> edges;
    const Exprs drift = ito_drift(sde);
    const Exprs variances = variances_of(sde);
    for (int c = 0; c < sde.dimension(); ++c) {
        const Walls walls = domain.axes.empty() ? Walls{} : domain.axes[c];
        if (variances[c].is(0) || walls.lower.kind == Boundary::periodic) continue;
        Tape tape(Exprs{drift[c], variances[c]});
        const auto [low, high] = typical.bounds[c];
        const double floor = std::isfinite(low) ? low : 0;
        Approach lower(tape, typical, c, floor, 1);
        const bool own_bound =
            lower.kind == Bound::singular_drift && lower.dimension > 1.999 && typical.start_floor[c] > 0;
        // Below zero a truncated variable must first make up its deficit, which only truncation models.
        const bool truncated = walls.lower.kind == Boundary::open && lower.pushes_out;
        if ((std::isinf(low) && !own_bound) || truncated) lower.kind = Bound::plain;
        const Approach upper = std::isfinite(high) ? Approach(tape, typical, c, high, -1) : lower;
        const bool from_above = lower.kind == Bound::plain;
        if (from_above && upper.kind == Bound::plain) {
            if (std::optional<Edge> edge = edge_at_infinity(tape, typical, c)) {
                set_coefficients(*edge, sde, drift[c], typical);
                edges.push_back(*edge);
            }
            continue;
        }

        const Approach& near = from_above ? upper : lower;
        Edge edge{c, std::isfinite(high) && upper.kind == lower.kind};
        const double at = from_above ? high : floor;
        const double span = edge.two_sided ? high - floor : (from_above ? -1 : 1) * typical.size[c];
        const bool squared = near.kind == Bound::singular_drift;
        const double rounding =
            (precision == Scalar::float32 ? 1e-6 : 1e-14) * (std::abs(at / span) + (edge.two_sided ? 1 : 0));
        edge.least =
            std::max({1e-12, squared ? rounding * rounding : rounding, edge.two_sided ? rounding : 0});
        edge.singular = lower.drift_unbounded || upper.drift_unbounded || sde.stratonovich;
        edge.ends = {{at, near.dimension}};
        if (edge.two_sided) edge.ends.push_back({high, upper.dimension});
        set_chart(edge, at, span, squared);
        set_coefficients(edge, sde, drift[c], typical);
        edges.push_back(edge);
    }
    return edges;
}

std::vector<Follower> followers_of(const Sde& sde, const Typical& typical, const std::vector<Edge>& edges) {
    std::vector<Follower> followers;
    const Exprs drift = ito_drift(sde);
    for (int c = 0; c < sde.dimension(); ++c) {
        if (std::ranges::count(edges, c, &Edge::component) > 0) continue;
        Exprs row = noise_row(sde, c, 1);
        Exprs relative = row;
        relative.push_back(drift[c]);
        for (Expr& term : relative) term = typical.without(term / Expr::variable(c), c);
        Follower follower{c, !contains(relative, Expr::variable(c)), drift[c]};
        if (follower.geometric) {
            row.assign(relative.begin(), relative.end() - 1);
            follower.drift = relative.back() - 0.5 * in_terms_of(edges, product_of_rows(row, row), typical);
        }
        split_noise(follower, row, sde, typical, edges);
        followers.push_back(follower);
    }
    return followers;
}

}  // namespace driftback
