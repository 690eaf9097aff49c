#include "model/preset.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace driftback {
namespace {

Expr beta(const Preset& sde, const Expr& t) {
    if (sde.levels > 0)
        return sde.levels / sde.t_end * Expr::lookup(sde.level_rates, sde.levels * t / sde.t_end);
    return sde.beta_min + (sde.beta_max - sde.beta_min) * t / sde.t_end;
}

Expr beta_integral(const Preset& sde, const Expr& t) {
    if (sde.levels > 0) {
        const Expr place = sde.levels * t / sde.t_end;
        return Expr::lookup(sde.level_sums, place) +
               (place - floor(place)) * Expr::lookup(sde.level_rates, place);
    }
    return t * (sde.beta_min + beta(sde, t)) / 2;
}

/// d log σ² / dt
double growth_rate(const Preset& sde) {
    return 2 * std::log(sde.sigma_max / sde.sigma_min) / sde.t_end;
}

}  // namespace

Preset Preset::of_levels(const std::vector<double>& betas, double t_end) {
    std::vector<double> rates;
    std::vector<double> sums = {0};
    for (const double beta : betas) {
        rates.push_back(-std::log1p(-beta));
        sums.push_back(sums.back() + rates.back());
    }
    Preset sde{Kind::ddpm, t_end};
    sde.levels = static_cast<int>(betas.size());
    sde.level_rates = std::make_shared<NumberList>(std::move(rates));
    sde.level_sums = std::make_shared<NumberList>(std::move(sums));
    return sde;
}

Expr Preset::slope(const Expr& t) const {
    return kind == Kind::ve ? 0 : -beta(*this, t) / 2;
}

Expr Preset::g_squared(const Expr& t) const {
    if (kind == Kind::ve) return growth_rate(*this) * sigma_min * sigma_min * exp(growth_rate(*this) * t);
    if (kind == Kind::subvp) return -beta(*this, t) * expm1(-2 * beta_integral(*this, t));
    return beta(*this, t);
}

Expr Preset::log_m(const Expr& t) const {
    return kind == Kind::ve ? 0 : -beta_integral(*this, t) / 2;
}

Expr Preset::v(const Expr& t) const {
    if (kind == Kind::ve) return sigma_min * sigma_min * expm1(growth_rate(*this) * t);
    const Expr lost = -expm1(-beta_integral(*this, t));  // 1 − m²
    return kind == Kind::subvp ? lost * lost : lost;
}

double Preset::prior_variance() const {
    return kind == Kind::ve ? sigma_max * sigma_max : 1;
}

std::vector<double> scheduled_betas(BetaSchedule schedule, int levels, double first, double last) {
    const auto cosine = [&](int k) {
        return std::pow(std::cos((1.0 * k / levels + 0.008) / 1.008 * std::numbers::pi / 2), 2);
    };
    const auto beta_of = [&](int k) {
        const double share = 1.0 * k / std::max(1, levels - 1);
        switch (schedule) {
            case BetaSchedule::scaled_linear:
                return std::pow(std::lerp(std::sqrt(first), std::sqrt(last), share), 2);
            case BetaSchedule::cosine:  // the cap keeps the last α above zero
                return std::min(1 - cosine(k + 1) / cosine(k), 0.999);
            case BetaSchedule::sigmoid:
                return std::lerp(first, last, 1 / (1 + std::exp(6 - 12 * share)));
            default:
                return std::lerp(first, last, share);
        }
    };
    std::vector<double> betas(levels);
    for (int k = 0; k < levels; ++k) betas[k] = beta_of(k);
    return betas;
}

std::vector<double> even_times(double from, double to, int steps) {
    std::vector<double> times(steps + 1);
    for (int k = 0; k <= steps; ++k) times[k] = std::lerp(from, to, static_cast<double>(k) / steps);
    return times;
}

}  // namespace driftback
