#include "dynamics/linear_schemes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>

#include "core/interrupt.hpp"
#include "formula/calculus.hpp"
#include "formula/scan.hpp"

namespace driftback {
namespace {

/// The linear part's transitions over a share of each step. Steps of one length have one between them.
class Transitions {
public:
    Transitions(const Dynamics& dynamics, double share) {
        const std::vector<double>& times = dynamics.times;
        const double even = std::abs(times.back() - times.front()) / dynamics.steps();
        std::map<double, double> places;
        std::vector<double> by_step;
        for (int step = 0; step < dynamics.steps(); ++step) {
            const double rounding = 4e-16 * std::abs(times[step + 1]);
            double h = std::abs(times[step + 1] - times[step]);
            if (std::abs(h - even) <= 2 * rounding) h = even;
            auto same = places.lower_bound(h - std::min(2 * rounding, 1e-9 * h));
            if (same == places.end() || same->first > h + std::min(2 * rounding, 1e-9 * h)) {
                check_stop();
                same = places.emplace(h, static_cast<double>(all_.size())).first;
                all_.push_back(dynamics.sde.linear_step(share * h));
            }
            by_step.push_back(same->second);
        }
        place_ = Expr::lookup(std::make_shared<NumberList>(by_step), Expr::clock(Clock::step));
    }

    Expr shift(int i) const {
        return entry([&](const LinearStep& step) { return step.shift[i]; });
    }

    /// sum + matrix · v
    Exprs plus_product(Exprs sum, Points LinearStep::* matrix, const Exprs& v) const {
        for (int i = 0; i < std::ssize(sum); ++i) {
            for (int j = 0; j < std::ssize(v); ++j) {
                if (!v[j].is(0))
                    sum[i] += entry([&](const LinearStep& step) { return (step.*matrix)[i][j]; }) * v[j];
            }
        }
        return sum;
    }

private:
    template <class Read>
    Expr entry(const Read& read) const {
        std::vector<double> values(all_.size());
        std::ranges::transform(all_, values.begin(), read);
        if (std::ranges::count(values, values[0]) == std::ssize(values)) return values[0];
        return Expr::lookup(std::make_shared<NumberList>(values), place_);
    }

    std::vector<LinearStep> all_;
    Expr place_;
};

/// sum + ∫ exp(A (h − s)) B dW. A pilot's coarse run composes the fine run's two, and so follows it exactly.
Exprs plus_convolution(Exprs sum, const Step& step, const Transitions& whole) {
    const auto spread = [&](const Exprs& z) {
        Exprs all(sum.size());
        for (std::size_t k = 0; k < z.size(); ++k) all[step.dynamics.structure.driven[k]] = z[k];
        return all;
    };
    if (step.halves.empty()) return whole.plus_product(sum, &LinearStep::root, spread(step.z));
    const Transitions half(step.dynamics, 0.5);
    const Exprs early = half.plus_product(Exprs(sum.size()), &LinearStep::root, spread(step.halves[0]));
    const Exprs carried = half.plus_product(plus(sum, 1, early), &LinearStep::growth, early);
    return half.plus_product(carried, &LinearStep::root, spread(step.halves[1]));
}

Exprs preset_transition(const Step& step, const Preset& sde) {
    const auto variance = [&](const Expr& from, const Expr& to) {
        return max(sde.v(to) - exp(2 * (sde.log_m(to) - sde.log_m(from))) * sde.v(from), 0);
    };
    const Expr& from = step.start.t;
    const Expr& to = step.next_time;
    Exprs change(step.x.size());
    if (step.halves.empty()) {
        change = plus(change, sqrt(variance(from, to)), step.z);
    } else {
        const Expr middle = (from + to) / 2;
        change = plus(change, exp(sde.log_m(to) - sde.log_m(middle)) * sqrt(variance(from, middle)),
                      step.halves[0]);
        change = plus(change, sqrt(variance(middle, to)), step.halves[1]);
    }
    return plus(change, expm1(sde.log_m(to) - sde.log_m(from)), step.x);
}

}  // namespace

Exprs linear_transition(const Step& step) {
    if (step.sde.preset) return preset_transition(step, *step.sde.preset);
    const Transitions whole(step.dynamics, 1);
    Exprs change(step.x.size());
    for (int i = 0; i < std::ssize(change); ++i) change[i] = whole.shift(i);
    return plus_convolution(whole.plus_product(change, &LinearStep::growth, step.x), step, whole);
}

Exprs exponential_step(const Step& step) {
    const int d = step.sde.dimension();
    const Points& a = step.dynamics.structure.linear_part;
    const Exprs jacobian = jacobian_of(step.sde.drift);
    const Exprs at_origin = evaluated_at(step.sde.drift, Exprs(d), Expr::clock(Clock::time));
    Exprs rest = step.sde.drift;  // f − A x
    for (int i = 0; i < d; ++i) {
        bool linear = true;
        for (int j = 0; j < d; ++j) {
            rest[i] += -a[i][j] * Expr::variable(j);
            linear = linear && jacobian[i * d + j].is(a[i][j]);
        }
        if (linear && !switches_with_state({&step.sde.drift[i], 1})) rest[i] = at_origin[i];
    }
    const Transitions whole(step.dynamics, 1);
    const Exprs early = step.start(rest);
    Exprs change = whole.plus_product(Exprs(d), &LinearStep::growth, step.start.x);
    change = plus_convolution(whole.plus_product(change, &LinearStep::steady, early), step, whole);
    const Exprs late = step.site(step.moved(1, change), 1)(rest);
    return whole.plus_product(change, &LinearStep::rising, plus(late, -1, early));
}

Exprs baoab_step(const Step& step) {
    const Sde& sde = step.sde;
    const int d = sde.dimension();
    const std::vector<int>& positions = step.dynamics.structure.positions;
    Exprs velocity(d);
    Exprs friction(d);
    Exprs at_rest(d);
    for (const int c : positions) {
        velocity[c] = sde.drift[c];
        at_rest[c] = Expr::variable(c);
    }
    Exprs force = evaluated_at(sde.drift, at_rest, Expr::clock(Clock::time));
    for (const int c : positions) force[c] = 0;
    for (const Column& column : sde.noise)
        friction[column.rows[0]] = derivative(sde.drift[column.rows[0]], Expr::variable(column.rows[0]));

    Exprs change = plus(Exprs(d), step.h / 2, step.start(force));
    const auto now = [&](double share) { return step.site(step.moved(1, change), share); };
    change = plus(change, step.h / 2, now(0.25)(velocity));
    const Site middle = now(0.5);
    const Exprs rates = middle(friction);
    const Exprs kick = noise_times(middle(sde.noise), step.z, d);
    for (int c = 0; c < d; ++c) {
        change[c] += expm1(rates[c] * step.h) * middle.x[c] +
                     sqrt(exponential_integral(2 * rates[c], step.h)) * kick[c];
    }
    change = plus(change, step.h / 2, now(0.75)(velocity));
    return plus(change, step.h / 2, now(1)(force));
}

}  // namespace driftback
