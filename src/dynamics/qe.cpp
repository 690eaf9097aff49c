#include "dynamics/qe.hpp"

#include <algorithm>
#include <cmath>

#include "formula/calculus.hpp"

namespace driftback {
namespace {

/// Keeps 0/0 away where an edge rests on its bound. Edges have unit size.
constexpr double speck = 1e-30;

/// −log Φ(−z), which is exponentially distributed. This rational fit is good to 5·10⁻⁶ from z = −0.9 to 7.7,
/// and the draws below that are those that land on the bound.
Expr exponential_of(const Expr& normal) {
    const Expr z = max(normal, -0.9);
    const Expr square = z * z;
    const Expr cube = square * z;
    return (0.6931471997135493 + 1.1789167495052528 * z + 0.8518769159512708 * square +
            0.32944976121446357 * cube + 0.06895876778232252 * (square * square) +
            0.006360781740898933 * (square * cube)) /
           (1 + 0.5497137943251211 * z + 0.1369976005563882 * square + 0.01273077403617302 * cube);
}

/// A nonnegative draw with this mean and variance that rises with z: a squared Gaussian, or close to the
/// bound an exponential with an atom at zero. `skew` is 1 for a square-root process.
Expr matched_draw(const Expr& mean, const Expr& variance, const Expr& skew, const Expr& z) {
    const Expr square = mean * mean;
    const Expr curve = skew * (variance / 2 / (mean + speck + sqrt(max(square - variance / 2, 0))));
    const Expr quadratic = mean + sqrt(max(variance - 2 * (curve * curve), 0)) * z + curve * (z * z) - curve;
    const Expr size = (variance + square) / (2 * mean + speck);
    const Expr exponential = size * (exponential_of(z) + log(mean / size + speck));
    return max(where(less(1.5 * square, variance), exponential, quadratic), 0);
}

/// I_a(z) / I_−a(z) for 0 < a < 1: the chance that a Bessel bridge of dimension 2 − 2a keeps off zero, where
/// z is the product of its ends over its length. Past z = 4 that is 1 to within 7·10⁻⁴.
Expr bessel_ratio(double a, const Expr& z) {
    const Expr quarter = 0.25 * (z * z);
    const auto series = [&](double order) {
        Expr sum;
        Expr power = 1;
        for (int k = 0; k < 9; ++k, power = power * quarter)
            sum += 1 / (std::tgamma(k + 1) * std::tgamma(k + 1 + order)) * power;
        return sum;
    };
    return where(less(z, 4), min(pow(quarter, a) * series(a) / series(-a), 1), 1);
}

Expr kept_inside(const Edge& edge, const Expr& y) {
    return max(edge.two_sided ? min(y, 1 - edge.least) : y, edge.least);
}

class EdgeStep {
public:
    EdgeStep(const Step& step, const Edge& edge, const Site& inside)
        : edge_(edge), step_(step), inside_(inside), rate_(inside({&edge.rate, 1})[0]) {
        const Expr y = step.start({&edge.y, 1})[0];
        const Expr span = exponential_integral(rate_, step.h);
        const Expr decay = exp(rate_ * step.h);
        inflow_ = Site{(edge.singular ? inside : step.start).x, inside.t}({&edge.inflow, 1})[0];

        // Between two bounds, depths are from the nearer one.
        far_ = edge.two_sided ? less(0.5, y) : 0;
        const Expr depth = mirrored(y);
        const Expr inflow = where(far_, -(rate_ + inflow_), inflow_);
        const Expr mean = at_most_one(max(decay * depth + span * inflow, 0));
        // E[y · slope(y)] is E y times the slope at the size-biased mean, here that of the step's middle.
        const Expr middle = (depth + mean) / 2 + step.h / 2 * slope_at(depth);
        const Expr variance = slope_at(middle) * (decay * span * depth + span * span / 2 * inflow);
        const Expr sign = where(far_, -1, 1);
        const Expr z = sign * dot(inside(edge.direction), step.z);
        const Expr drawn = at_most_one(matched_draw(mean, max(variance, 0), skew_at(depth), z));
        y_ = mirrored(drawn);
        noise_ = (1 - rate_ * step.h / 2) * (sign * (drawn - mean));
    }

    Expr trial() const { return component_at(edge_.singular ? within(y_) : y_); }
    /// ∫ √variance dW over the step.
    const Expr& noise() const { return noise_; }

    /// With the trapezoidal rule for an inflow that depends on the state.
    Expr end(const Site& trial) const {
        const Expr late = Site{trial.x, inside_.t}({&edge_.inflow, 1})[0];
        return component_at(late == inflow_ ? y_ : at_most_one(max(y_ + step_.h / 2 * (late - inflow_), 0)));
    }

private:
    Expr mirrored(const Expr& y) const { return where(far_, 1 - y, y); }
    Expr at_most_one(const Expr& y) const { return edge_.two_sided ? min(y, 1) : y; }
    Expr within(const Expr& y) const { return kept_inside(edge_, y); }

    Expr component_at(const Expr& y) const { return with_variable(edge_.x, edge_.component, y); }

    Expr at_depth(const Expr& formula, const Expr& depth) const {
        Site site = inside_;
        site.x[edge_.component] = component_at(mirrored(within(depth)));
        return site({&formula, 1})[0];
    }

    Expr slope_at(const Expr& depth) const {
        return edge_.two_sided ? at_depth(edge_.variance, depth) / within(depth)
                               : at_depth(edge_.slope, depth);
    }

    /// The elasticity of the variance with the depth, which sets the third moment.
    Expr skew_at(const Expr& depth) const {
        const Expr x = Expr::variable(edge_.component);
        if (!edge_.two_sided && !contains({&edge_.slope, 1}, x)) return 1;
        const Expr growth =
            where(edge_.variance, derivative(edge_.variance, x) / derivative(edge_.y, x) / edge_.variance, 0);
        return min(max(where(far_, -1, 1) * within(depth) * at_depth(growth, depth), -1), 2);
    }

    const Edge& edge_;
    const Step& step_;
    const Site& inside_;
    Expr rate_;
    Expr inflow_;
    Expr far_;
    Expr y_;
    Expr noise_;
};

}  // namespace

std::optional<Expr> touched_edge(const Step& step, const Exprs& end, int component, double wall) {
    if (step.dynamics.method != Method::qe) return std::nullopt;
    for (const Edge& edge : step.dynamics.structure.edges) {
        const auto own = std::ranges::find(edge.ends, wall, &Edge::End::at);
        if (edge.component != component || own == edge.ends.end()) continue;
        // From dimension 2 up it is never reached, and from 0 down it is never left.
        if (own->dimension < 1e-3 || own->dimension > 2 - 1e-3) return 0;
        const auto depth = [&](const Site& site) {
            const Expr y = site({&edge.y, 1})[0];
            return own == edge.ends.begin() ? y : 1 - y;
        };
        const Expr before = depth(step.start);
        const Expr slope = step.start({&edge.variance, 1})[0] / before;
        return 1 - bessel_ratio(1 - own->dimension / 2,
                                4 / step.h * sqrt(before * depth({end, step.next_time})) / slope);
    }
    return std::nullopt;
}

Exprs qe_step(const Step& step) {
    const auto& edges = step.dynamics.structure.edges;
    const auto& followers = step.dynamics.structure.followers;
    Site inside{step.start.x, (step.start.t + step.next_time) / 2};
    Site start{step.start.x, inside.t};
    for (const Edge& edge : edges) {
        const Expr y = step.start({&edge.y, 1})[0];
        inside.x[edge.component] = with_variable(edge.x, edge.component, kept_inside(edge, y));
        if (edge.singular) start.x[edge.component] = inside.x[edge.component];
    }
    std::vector<EdgeStep> drawn;
    Exprs noises;
    Site moved = start;  // with only the edges at their ends
    for (const Edge& edge : edges) {
        noises.push_back(drawn.emplace_back(step, edge, inside).noise());
        moved.x[edge.component] = drawn.back().trial();
    }

    Exprs change(step.x.size());
    Exprs point = moved.x;
    const auto grown = [&](const Follower& follower, const Expr& by) {
        return follower.geometric ? step.x[follower.component] * expm1(by) : by;
    };
    for (const Follower& follower : followers) {
        const int c = follower.component;
        const Expr variance = start({&follower.variance, 1})[0] + moved({&follower.variance, 1})[0];
        change[c] = dot(inside(follower.loadings), noises) +
                    sqrt(step.h / 2) * (sqrt(variance) * dot(inside(follower.direction), step.z)) +
                    sqrt(step.h) * dot(start(follower.unsplit), step.z);
        point[c] = step.x[c] + grown(follower, change[c] + step.h * start({&follower.drift, 1})[0]);
    }
    Site trial{step.site(point, 1).x, inside.t};
    for (const Edge& edge : edges) trial.x[edge.component] = moved.x[edge.component];
    for (const Follower& follower : followers) {
        const Exprs drift = {start({&follower.drift, 1})[0], trial({&follower.drift, 1})[0]};
        Expr& own = change[follower.component];
        own = grown(follower, own + step.h / 2 * drift[0] + step.h / 2 * drift[1]);
    }
    for (std::size_t k = 0; k < edges.size(); ++k)
        change[edges[k].component] = drawn[k].end(trial) - step.x[edges[k].component];
    return change;
}

}  // namespace driftback
