#include "measure/bound.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "formula/tape.hpp"

namespace driftback {
namespace {

/// log(eᵃ + eᵇ)
double log_sum(double a, double b) {
    return std::isinf(std::max(a, b)) ? std::max(a, b)
                                      : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

/// The logarithm of the mean of an exponential that goes from eᵃ to eᵇ.
double log_mean(double a, double b) {
    const double gap = std::abs(a - b);
    return std::max(a, b) + (gap > 0 && std::isfinite(gap) ? std::log(-std::expm1(-gap) / gap) : 0);
}

/// The mean of L_s over an interval. A negative one goes like −1/variance, and the variance rises evenly with
/// the noise. The trapezoid would make the bound too low there.
double mean_constant(double a, double b) {
    if (!(a < 0 && b < 0)) return (a + b) / 2;
    return -std::exp(-log_mean(-std::log(-a), -std::log(-b)));
}

/// ∫ g² dt from the first time to each. In that variable the terms are smooth even where g jumps.
std::vector<double> noise_clock(const Sde& sde, const std::vector<double>& times) {
    constexpr int parts = 64;
    Tape g2(Exprs{*isotropic_noise(sde)});
    std::vector<double> clock = {0};
    for (std::size_t k = 1; k < times.size(); ++k) {
        clock.push_back(clock.back());
        const double h = (times[k] - times[k - 1]) / parts;
        for (int part = 0; part < parts; ++part)
            clock.back() += h * g2({}, {times[k - 1] + (part + 0.5) * h})[0];
    }
    return clock;
}

/// From every `stride`th time and the last, and without one batch unless that is −1.
Bounds integrate(const Sde& sde, const BoundTerms& terms, const std::vector<double>& clock, Count stride,
                 int without) {
    const double c = (1 + terms.eta * terms.eta) / 2;
    const auto b = [&](Count k) {
        const double sum = std::accumulate(terms.b[k], terms.b[k + 1], 0.0);
        return without < 0 ? sum / terms.b.dimension
                           : std::max(sum - terms.b[k][without], 0.0) / (terms.b.dimension - 1);
    };
    Bounds bounds{{0}, {}, {}, {}, {}, {}};
    std::vector<double> pieces;
    double loss = 0;
    double log_energy = -INFINITY;  // of ∫ g² I² dt
    for (Count j = 0, last = std::ssize(clock) - 1; j < last; j += stride) {
        const Count k = std::min(j + stride, last);
        const double noise = clock[k] - clock[j];
        const double drift =
            sde.preset ? (sde.preset->log_m(terms.times[j]) - sde.preset->log_m(terms.times[k])).value()
                       : (terms.l_f[j] + terms.l_f[k]) / 2 * (terms.times[k] - terms.times[j]);
        const double before = bounds.log_i.back();
        bounds.log_i.push_back(before + drift + c * noise * mean_constant(terms.l_s[j], terms.l_s[k]));
        pieces.push_back(std::log(c * noise * (std::sqrt(b(j)) + std::sqrt(b(k))) / 2) +
                         log_mean(before, bounds.log_i.back()));
        log_energy = log_sum(log_energy, std::log(noise) + log_mean(2 * before, 2 * bounds.log_i.back()));
        loss += noise * (b(j) + b(k)) / 4;
    }
    bounds.log_offset =
        terms.start_distance > 0 ? bounds.log_i.back() + std::log(terms.start_distance) : -INFINITY;
    bounds.log_bound.assign(bounds.log_i.size(), bounds.log_offset);
    for (Count k = std::ssize(pieces) - 1; k >= 0; --k)
        bounds.log_bound[k] = log_sum(bounds.log_bound[k + 1], pieces[k]);
    for (std::size_t k = 0; k < bounds.log_i.size(); ++k) bounds.log_bound[k] -= bounds.log_i[k];
    bounds.theorem.log = bounds.log_bound[0];
    bounds.corollary.log = log_sum(std::log(c) + (std::log(2 * loss) + log_energy) / 2, bounds.log_offset);
    bounds.score_loss.log = std::log(loss);
    return bounds;
}

}  // namespace

std::optional<Expr> isotropic_noise(const Sde& sde) {
    if (sde.brownian_motions() != sde.dimension() || !is_additive(sde)) return std::nullopt;
    const Expr& g = sde.noise[0].entries[0];
    std::set<int> driven;
    for (const auto& [rows, entries] : sde.noise) {
        if (rows.size() != 1 || !(entries[0] * entries[0] == g * g) || !driven.insert(rows[0]).second)
            return std::nullopt;
    }
    return g * g;
}

Estimate Logged::estimate() const {
    if (!(log < 700))
        return Estimate::withheld(std::isfinite(log) ? fmt::format("it overflows: it is about e^{:.4g}", log)
                                                     : "it is not finite");
    const double value = std::exp(log);
    const auto beyond_rounding = [&](double share) { return share > 1e-12 ? value * share : 0; };
    return {value, beyond_rounding(error), {}, beyond_rounding(step_error)};
}

Bounds bounds_of(const Sde& sde, const BoundTerms& terms) {
    const std::vector<double> clock = noise_clock(sde, terms.times);
    Bounds bounds = integrate(sde, terms, clock, 1, -1);
    const Bounds coarse = integrate(sde, terms, clock, 2, -1);
    std::vector<Bounds> partial(terms.b.dimension);
    for (int batch = 0; batch < terms.b.dimension; ++batch)
        partial[batch] = integrate(sde, terms, clock, 1, batch);
    for (const auto member : {&Bounds::theorem, &Bounds::corollary, &Bounds::score_loss}) {
        Logged& own = bounds.*member;
        if (!std::isfinite(own.log)) continue;
        std::vector<double> ratios(partial.size());
        std::ranges::transform(partial, ratios.begin(),
                               [&](const Bounds& other) { return std::exp((other.*member).log - own.log); });
        own.error = mean_of(ratios).error * (terms.b.dimension - 1);
        own.step_error = std::expm1(std::min(std::abs((coarse.*member).log - own.log) / 3, 5.0));
    }
    bounds.log_i_step_error = std::abs(coarse.log_i.back() - bounds.log_i.back()) / 3;
    Tape g2(Exprs{(1 + terms.eta * terms.eta) / 2 * *isotropic_noise(sde)});
    for (Count k = 0; k < terms.b.size(); ++k) {
        const double b = std::accumulate(terms.b[k], terms.b[k + 1], 0.0) / terms.b.dimension;
        bounds.log_integrand.push_back(std::log(g2({}, {terms.times[k]})[0] * std::sqrt(b)) +
                                       bounds.log_i[k]);
    }
    return bounds;
}

std::string verdict_on(const Logged& bound, const MeasuredDistance& measured) {
    if (!(bound.log < std::log(measured.trivial))) return "vacuous";
    const double value = std::exp(bound.log);
    const double doubt = 3 * value * (bound.error + bound.step_error) + measured.step_error;
    bool resolved = false;
    for (const Distance* distance : {&measured.w2, &measured.gelbrich}) {
        if (!distance->estimate.exists()) continue;
        const double found = distance->estimate.value;
        const double noise = 3 * std::hypot(distance->estimate.error, distance->floor.error) + doubt;
        if (found - distance->floor.value - noise > value)
            return bound.converged() ? "violated" : "unresolved";
        // A bound that is tight holds to within the errors, if they are small beside it.
        if (distance == &measured.w2 || measured.gaussian)
            resolved = resolved || found + noise <= value || distance->floor.value + noise <= value / 4;
    }
    return resolved ? "holds" : "unresolved";
}

}  // namespace driftback
