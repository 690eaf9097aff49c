#include "step_control/edges.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "formula/calculus.hpp"
#include "formula/scan.hpp"
#include "formula/tape.hpp"

namespace driftback {
namespace {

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

Exprs unit_vector(Exprs row, const Typical& typical) {
    const Expr length = sqrt(dot(row, row));
    for (Expr& entry : row) {
        entry = typical.reduced(entry / length);
        if (entry.rank() != Rank::constant) entry = where(length, entry, 0);
        if (std::isnan(entry.value())) entry = 0;
    }
    return row;
}

bool uses(const Expr& expr, int component) {
    return contains({&expr, 1}, Expr::variable(component));
}

/// One component's own coefficients.
struct Component {
    int index;
    Expr drift;
    Expr variance;

    bool is_gated() const {
        return std::ranges::any_of(switches_in(Exprs{drift, variance}), [&](const Expr& test) {
            return variables_in({&test, 1}) != std::set{index} ||
                   contains({&test, 1}, Expr::clock(Clock::time));
        });
    }
};

/// How those behave as it nears a bound, from their values at two small depths.
struct Approach {
    enum class Kind { plain, vanishing_noise, singular_drift, irregular };

    Kind kind = Kind::plain;
    double power = 0;  // of the depth, in the variance
    bool drift_unbounded = false;
    bool pushes_out = false;
    Interval pull{HUGE_VAL, -HUGE_VAL};  // 2 drift · depth / variance

    Approach() = default;
    Approach(const Component& own, const Typical& typical, double at, double inward) {
        const int c = own.index;
        Tape tape(Exprs{own.drift, own.variance});
        Interval powers{HUGE_VAL, -HUGE_VAL};
        for (Count k = 0; k < typical.probes.size(); ++k) {
            std::vector<double> x(typical.probes[k], typical.probes[k + 1]);
            const auto read = [&](double depth) {
                x[c] = at + inward * depth;
                const std::span<const double> both = tape(x, {x.back()});
                return std::pair{inward * both[0], both[1]};
            };
            const double depth = std::max(1e-9 * typical.size[c], 1e-11 * std::abs(at));
            const auto [far_drift, far_variance] = read(100 * depth);
            const auto [drift, variance] = read(depth);
            const double seen = std::log(far_variance / variance) / std::log(100);
            powers = {std::fmin(powers.low, seen), std::fmax(powers.high, seen)};
            pull = {std::fmin(pull.low, 2 * drift * depth / variance),
                    std::fmax(pull.high, 2 * drift * depth / variance)};
            drift_unbounded = drift_unbounded || std::abs(drift) > 5 * std::abs(far_drift);
            pushes_out = pushes_out || (drift < 0 && drift < 0.5 * far_drift);
        }
        power = std::round(1000 * powers.low) / 1000;
        if (powers.high > 0.05 && powers.low < 1.9) {
            // Probes can miss a time at which the noise does not vanish; its formula cannot.
            const Expr there = with_variable(own.variance, c, at);
            const bool vanishes =
                there.op() == Op::constant && there.value() <= 1e-12 * std::pow(typical.noise[c], 2);
            kind = vanishes && powers.width() < 0.01 ? Kind::vanishing_noise : Kind::irregular;
        } else if (powers.high <= 0.05 && drift_unbounded) {
            kind = Kind::singular_drift;
        }
    }

    /// The power of the depth that is the edge's y. With any below 2 − power the drift of y would lack the
    /// push of a reflecting wall.
    double chart_power(Boundary wall) const {
        return kind == Kind::singular_drift || (wall == Boundary::reflecting && power < 1) ? 2 - power : 1;
    }

    /// See Edge::End.
    double dimension(Boundary wall, double of_pull) const {
        const double q = chart_power(wall);
        return 2 * (q - 1 + of_pull) / q;
    }

    /// Absorption is computed for one dimension.
    bool is_steady(Boundary wall, const Component& own) const {
        const auto telling = [&](double of_pull) { return std::clamp(dimension(wall, of_pull), 0.0, 2.0); };
        return wall != Boundary::absorbing ||
               (telling(pull.high) - telling(pull.low) < 0.01 && !own.is_gated());
    }
};

/// The coordinate y of an edge, and its inverse.
void set_chart(Edge& edge, double at, double span, double power) {
    const Expr own = Expr::variable(edge.component);
    const Expr depth = 1 / span * (own - at);
    if (edge.two_sided && power == 2) {
        edge.y = pow(call(Op::sin, std::numbers::pi / 2 * depth), 2);
        edge.x = at + 2 / std::numbers::pi * span * call(Op::asin, sqrt(own));
    } else {
        edge.y = pow(depth, power);
        edge.x = at + span * pow(own, 1 / power);
    }
}

/// Noise whose variance is x^(2 + p) throws explicit steps out to infinity, while x^−p is a square-root
/// process. So it is in the 3/2 model.
std::optional<Edge> edge_at_infinity(const Component& own, const Typical& typical) {
    const int c = own.index;
    if (!(typical.start_floor[c] > 0) || std::isfinite(typical.bounds[c].high) || typical.bounds[c].low > 0)
        return std::nullopt;
    const double power = degree_in(own.variance, c, true) - 2;
    // A drift that does not vanish at zero could take it there.
    if (!(power > 0.2) || !with_variable(own.drift, c, 0).is(0)) return std::nullopt;
    const double unit = typical.centre[c];
    const Expr x = Expr::variable(c);
    return Edge{c, false, 1e-12, true, pow(1 / unit * x, -power), unit * pow(max(x, 1e-12), -1 / power)};
}

/// Its chart, if the component has an edge. `irregular` is set if it has a bound that is hard and yet no
/// edge.
std::optional<Edge> edge_of(const Component& own, Walls walls, const Typical& typical, Scalar precision,
                            bool& irregular) {
    constexpr auto plain = Approach::Kind::plain;
    const int c = own.index;
    const auto [low, high] = typical.bounds[c];
    const double floor = std::isfinite(low) ? low : 0;
    const auto checked = [&](Approach approach, Boundary wall) {
        if (approach.kind == Approach::Kind::irregular ||
            (approach.kind != plain && !approach.is_steady(wall, own))) {
            irregular = true;
            approach.kind = plain;
        }
        return approach;
    };
    Approach lower(own, typical, floor, 1);
    const bool repelled = lower.kind == Approach::Kind::singular_drift && lower.pull.low > 0.999 &&
                          typical.start_floor[c] > 0 && switches_in(Exprs{own.drift, own.variance}).empty();
    lower = std::isinf(low) && !repelled ? Approach() : checked(lower, walls.lower.kind);
    // Below zero a truncated variable must first make up its deficit, which only truncation models.
    if (walls.lower.kind == Boundary::open && lower.pushes_out) lower.kind = plain;
    const Approach upper =
        std::isfinite(high) ? checked({own, typical, high, -1}, walls.upper.kind) : Approach();
    const bool from_above = lower.kind == plain;
    if (from_above && upper.kind == plain) return edge_at_infinity(own, typical);

    const Approach& near = from_above ? upper : lower;
    const Boundary wall = (from_above ? walls.upper : walls.lower).kind;
    const double power = near.chart_power(wall);
    const bool both = !from_above && upper.kind != plain;
    Edge edge{c, both && upper.chart_power(walls.upper.kind) == power && (power == 1 || power == 2)};
    irregular = irregular || (both && !edge.two_sided);
    const double at = from_above ? high : floor;
    const double span = edge.two_sided ? high - floor : (from_above ? -1 : 1) * typical.size[c];
    const double rounding =
        (precision == Scalar::float32 ? 1e-6 : 1e-14) * (std::abs(at / span) + (edge.two_sided ? 1 : 0));
    edge.least = std::max({1e-12, std::pow(rounding, power), edge.two_sided ? rounding : 0});
    edge.singular = power != 1 || lower.drift_unbounded || upper.drift_unbounded;
    edge.ends = {{at, near.dimension(wall, near.pull.low)}};
    if (edge.two_sided) edge.ends.push_back({high, upper.dimension(walls.upper.kind, upper.pull.low)});
    set_chart(edge, at, span, power);
    return edge;
}

/// By Itô's formula.
void set_coefficients(Edge& edge, const Sde& sde, const Expr& drift, const Typical& typical) {
    const Expr own = Expr::variable(edge.component);
    const Expr stretch = derivative(edge.y, own);
    const Exprs plain = noise_row(sde, edge.component, 1);
    const Exprs row = noise_row(sde, edge.component, stretch);
    edge.variance = dot(row, row);
    edge.slope = typical.reduced(edge.variance / edge.y);
    edge.direction = unit_vector(row, typical);
    edge.inflow = stretch * drift + derivative(stretch, own) / 2 * dot(plain, plain);
    const Expr rate = derivative(drift, own);
    const bool smooth = std::ranges::none_of(switches_in({&drift, 1}),
                                             [&](const Expr& e) { return uses(e, edge.component); });
    if (edge.singular || rate.rank() == Rank::varying || !smooth) {
        edge.inflow = typical.without(edge.inflow, edge.component, true);
        return;
    }
    edge.rate = rate;
    edge.inflow = with_variable(edge.inflow, edge.component, with_variable(edge.x, edge.component, 0));
}

/// Simpler, if it is a multiple of an edge's y, as most of a stochastic volatility model's terms are.
Expr in_terms_of(const std::vector<Edge>& edges, const Expr& expr, const Typical& typical) {
    Expr plain = typical.reduced(expr);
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
        loadings.push_back(typical.reduced(dot(row, own) / edge.variance));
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
    follower.variance = in_terms_of(edges, dot(rest, rest), typical);
    follower.direction = unit_vector(rest, typical);
}

}  // namespace

Edges edges_of(const Sde& sde, const Domain& domain, const Typical& typical, Scalar precision) {
    Edges found;
    const Exprs drift = ito_drift(sde);
    const Exprs variances = variances_of(sde);
    for (int c = 0; c < sde.dimension(); ++c) {
        const Walls walls = domain.axes.empty() ? Walls{} : domain.axes[c];
        if (variances[c].is(0) || walls.lower.kind == Boundary::periodic) continue;
        std::optional<Edge> edge =
            edge_of({c, drift[c], variances[c]}, walls, typical, precision, found.irregular);
        if (!edge) continue;
        edge->singular = edge->singular || sde.stratonovich;
        set_coefficients(*edge, sde, drift[c], typical);
        found.edges.push_back(*edge);
    }
    return found;
}

std::vector<Follower> followers_of(const Sde& sde, const Typical& typical, const std::vector<Edge>& edges) {
    std::vector<Follower> followers;
    const Exprs drift = ito_drift(sde);
    for (int c = 0; c < sde.dimension(); ++c) {
        if (std::ranges::contains(edges, c, &Edge::component)) continue;
        Exprs row = noise_row(sde, c, 1);
        Exprs relative = row;
        relative.push_back(drift[c]);
        for (Expr& term : relative)
            term = typical.without(term / Expr::variable(c), c, typical.start_floor[c] > 0);
        Follower follower{c, !contains(relative, Expr::variable(c)), drift[c]};
        if (follower.geometric) {
            row.assign(relative.begin(), relative.end() - 1);
            follower.drift = relative.back() - 0.5 * in_terms_of(edges, dot(row, row), typical);
        }
        split_noise(follower, row, sde, typical, edges);
        followers.push_back(follower);
    }
    return followers;
}

}  // namespace driftback
