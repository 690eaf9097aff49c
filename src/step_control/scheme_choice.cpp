#include "step_control/scheme_choice.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "formula/calculus.hpp"
#include "formula/scan.hpp"
#include "formula/tape.hpp"
#include "measure/linear_sde.hpp"
#include "step_control/edges.hpp"
#include "step_control/hazards.hpp"

namespace driftback {
namespace {

constexpr int most_edged_dimension = 256;
/// An equation is stiff if a component relaxes this many times within T.
constexpr double stiff_for_exponential = 100;
constexpr double stiff_for_implicit = 1000;

bool is_constant(const Expr& e) {
    return e.op() == Op::constant;
}

double fastest_decay(const Points& matrix) {
    double rate = 0;
    for (int c = 0; c < matrix.dimension; ++c) rate = std::max(rate, -matrix[c][c]);
    return rate;
}

/// The drift's Jacobian at the origin, which is its linear part, and at typical points.
class Linearisation {
public:
    Linearisation(const Sde& sde, const Typical& typical) : sde_(sde), d_(sde.dimension()) {
        const Exprs jacobian = jacobian_of(sde.drift);
        affine = std::ranges::all_of(jacobian, is_constant) && !switches_with_state(sde.drift);
        Tape tape(jacobian);
        const auto at = [&](std::span<const double> x, double t) {
            Points matrix(d_, d_);
            std::ranges::transform(tape(x, {t}), matrix.values.begin(),
                                   [](double v) { return std::isfinite(v) ? v : 0; });
            return matrix;
        };
        a = at(std::vector<double>(d_), sde.t_end / 2);
        for (Count k = 0; k < (d_ > 8 ? 3 : typical.probes.size()); ++k)
            probed_.push_back(at({typical.probes[k], typical.probes[k + 1]}, typical.probes[k][d_]));
    }

    bool affine = false;
    Points a;

    /// The median over the points, times T.
    double typical(const std::function<double(const Points&)>& rate) const {
        std::vector<double> rates(probed_.size());
        std::ranges::transform(probed_, rates.begin(), rate);
        std::ranges::sort(rates);
        return rates[rates.size() / 2] * sde_.t_end;
    }

    double beyond_linear() const {
        return typical([&](Points matrix) {
            for (std::size_t k = 0; k < a.values.size(); ++k) matrix.values[k] -= a.values[k];
            return fastest_rate(matrix);
        });
    }

    /// Noise that roams a fast and uneven well must be followed in any case, and explicit steps do that
    /// better until there are far too many.
    bool needs_implicit_steps() const {
        const Exprs variances = variances_of(sde_);
        for (int c = 0; c < d_; ++c) {
            const double decay = typical([&](const Points& matrix) { return -matrix[c][c]; });
            const bool even = std::ranges::all_of(probed_, [&](const Points& matrix) {
                return std::abs(matrix[c][c] * sde_.t_end + decay) < 0.2 * decay;
            });
            if (decay > stiff_for_implicit * (even || variances[c].is(0) ? 1 : 50)) return true;
        }
        return false;
    }

    /// Needs constant noise.
    SchemeChoice solved(Method method) const {
        LinearSde linear{a, std::vector<double>(d_), Points(d_, std::max(1, sde_.brownian_motions()))};
        std::vector<bool> reached(d_);
        for (int k = 0; k < sde_.brownian_motions(); ++k) {
            for (std::size_t e = 0; e < sde_.noise[k].rows.size(); ++e) {
                linear.b[sde_.noise[k].rows[e]][k] = sde_.noise[k].entries[e].value();
                reached[sde_.noise[k].rows[e]] = true;
            }
        }
        for (int round = 0; round < d_; ++round) {
            for (int k = 0; k < d_ * d_; ++k)
                reached[k / d_] = reached[k / d_] || (reached[k % d_] && a.values[k] != 0);
        }
        SchemeChoice choice{method, {a}};
        for (int c = 0; c < d_; ++c) {
            if (reached[c]) choice.structure.driven.push_back(c);
            if (method == Method::exact)
                linear.shift[c] = evaluated_at({&sde_.drift[c], 1}, Exprs(d_), 0)[0].value();
        }
        choice.linear_step = [linear, method](double h) {
            return method == Method::exact ? linear.step(h) : linear.forced_step(h);
        };
        choice.structure.stiff = !affine;
        choice.least_steps = beyond_linear() / 2;
        return choice;
    }

private:
    const Sde& sde_;
    int d_;
    std::vector<Points> probed_;
};

/// The positions, if each other component is a momentum: one with a noise of its own and linear friction,
/// which depend only on the positions.
std::vector<int> langevin_positions(const Sde& sde) {
    std::set<int> momenta;
    for (const Column& column : sde.noise) {
        if (column.rows.size() != 1 || !momenta.insert(column.rows[0]).second) return {};
    }
    const auto momenta_in = [&](std::span<const Expr> exprs) {
        return std::ranges::count_if(variables_in(exprs), [&](int c) { return momenta.contains(c); });
    };
    for (const auto& [rows, entries] : sde.noise) {
        const Expr& drift = sde.drift[rows[0]];
        Exprs steady = switches_in({&drift, 1});
        steady.insert(steady.end(), {derivative(drift, Expr::variable(rows[0])), entries[0]});
        if (momenta_in(steady) > 0 || momenta_in({&drift, 1}) != 1 ||
            !contains({&drift, 1}, Expr::variable(rows[0])))
            return {};
    }
    std::vector<int> positions;
    for (int c = 0; c < sde.dimension(); ++c) {
        if (momenta.contains(c)) continue;
        const Count moved_by = momenta_in({&sde.drift[c], 1});
        if (moved_by == 0 || moved_by < std::ssize(variables_in({&sde.drift[c], 1}))) return {};
        positions.push_back(c);
    }
    return positions;
}

/// Whether Platen's scheme would evaluate the noise so much more often than Euler's that its order cannot
/// pay.
bool is_densely_coupled(const Sde& sde) {
    return moving_pairs(sde) > Count{32} * sde.brownian_motions();
}

class Chooser {
public:
    Chooser(const Sde& sde, const Domain& domain, const Typical& typical, Scalar precision)
        : sde_(sde), typical_(typical), open_(domain.axes.empty() && sde.nonnegative.empty()) {
        if (sde.dimension() <= most_analysed_dimension) linear_.emplace(sde, typical);
        const Edges found =
            sde.dimension() <= most_edged_dimension ? edges_of(sde, domain, typical, precision) : Edges();
        edges_ = found.edges;
        if (noise_jump(sde, typical)) roughest_order_ = 0.5;
        if (found.irregular) roughest_order_ = 0.25;
        const Exprs all = coefficients_of(sde);
        timed_ = contains(all, Expr::clock(Clock::time));
        constant_noise_ = std::all_of(all.begin() + sde.dimension(), all.end(), is_constant);
    }

    std::optional<SchemeChoice> with(Method method) const {
        SchemeChoice choice{method, {.edges = edges_, .roughest_order = roughest_order_}};
        if (linear_) choice.least_steps = linear_->typical(fastest_rate) / 2;
        const bool solvable = linear_ && constant_noise_;
        switch (method) {
            case Method::exact:
                if (solvable && linear_->affine && !timed_) return linear_->solved(method);
                return geometric();
            case Method::exponential:
                return solvable ? std::optional(linear_->solved(method)) : std::nullopt;
            case Method::implicit:
                if (!linear_) return std::nullopt;
                choice.structure.stiff = true;
                // The trapezoidal rule damps a fast transient only by exp(−4 steps² / (rate T)).
                choice.least_steps =
                    std::min(choice.least_steps, 3 * std::sqrt(linear_->typical(fastest_decay)));
                return choice;
            case Method::baoab:
                choice.structure.positions = langevin_positions(sde_);
                return open_ && !choice.structure.positions.empty() ? std::optional(choice) : std::nullopt;
            case Method::qe:
                if (edges_.empty()) return std::nullopt;
                choice.structure.followers = followers_of(sde_, typical_, edges_);
                // What is fast at an edge is in the law of its step.
                choice.least_steps =
                    std::min(choice.least_steps, std::ranges::any_of(edges_, &Edge::singular) ? 10.0 : 100.0);
                return choice;
            case Method::splitting:
                choice.least_steps /= 2;
                return choice;
            default:
                return choice;
        }
    }

    SchemeChoice best() const {
        std::vector<Method> candidates = {Method::exact, Method::qe};
        // Its matrices are computed anew for each length of step, and features in time make many.
        if (linear_ && (!timed_ || sde_.dimension() <= 8)) {
            const double stiffness = fastest_decay(linear_->a) * sde_.t_end;
            if (linear_->affine ||
                (stiffness > stiff_for_exponential && linear_->beyond_linear() < stiffness / 10))
                candidates.push_back(Method::exponential);
        }
        candidates.push_back(Method::baoab);
        if (linear_ && linear_->needs_implicit_steps() && !is_densely_coupled(sde_))
            candidates.push_back(Method::implicit);
        for (const Method method : candidates) {
            if (std::optional<SchemeChoice> choice = with(method)) return *choice;
        }
        if (sde_.noise.empty()) return *with(Method::rk4);
        return *with(is_densely_coupled(sde_) ? Method::euler : Method::splitting);
    }

private:
    /// Geometric Brownian motions are exact in their logarithms.
    std::optional<SchemeChoice> geometric() const {
        if (timed_ || !edges_.empty() || sde_.noise.empty() || is_additive(sde_) ||
            sde_.dimension() > most_edged_dimension)
            return std::nullopt;
        SchemeChoice choice{Method::exact, {.followers = followers_of(sde_, typical_, {})}};
        for (const Follower& follower : choice.structure.followers) {
            if (!follower.geometric || !is_constant(follower.drift) ||
                !std::ranges::all_of(follower.unsplit, is_constant))
                return std::nullopt;
        }
        return choice;
    }

    const Sde& sde_;
    const Typical& typical_;
    bool open_;
    bool timed_ = false;
    double roughest_order_ = HUGE_VAL;
    bool constant_noise_ = false;
    std::optional<Linearisation> linear_;
    std::vector<Edge> edges_;
};

}  // namespace

void SchemeChoice::apply_to(Dynamics& dynamics) const {
    dynamics.method = method;
    dynamics.structure = structure;
    if (linear_step) dynamics.sde.linear_step = linear_step;
}

std::optional<SchemeChoice> choose_scheme(const Sde& sde, const Domain& domain, const Typical& typical,
                                          Scalar precision, std::optional<Method> wanted) {
    const Method method = wanted.value_or(Method::exact);
    if (method == Method::exact && (sde.preset || sde.linear_step)) {
        SchemeChoice choice{method};
        choice.structure.driven.resize(sde.dimension());
        std::iota(choice.structure.driven.begin(), choice.structure.driven.end(), 0);
        return choice;
    }
    if (sde.preset) return method < Method::exponential ? std::optional(SchemeChoice{method}) : std::nullopt;
    const Chooser chooser(sde, domain, typical, precision);
    return wanted ? chooser.with(method) : chooser.best();
}

}  // namespace driftback
