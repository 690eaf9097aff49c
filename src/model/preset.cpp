#include "model/preset.hpp"

#include <cmath>

namespace driftback {
namespace {

double beta(const Preset& sde, double t) {
    return sde.beta_min + (sde.beta_max - sde.beta_min) * t / sde.t_end;
}

double beta_integral(const Preset& sde, double t) {
    return t * (sde.beta_min + beta(sde, t)) / 2;
}

/// d log σ² / dt
double growth_rate(const Preset& sde) {
    return 2 * std::log(sde.sigma_max / sde.sigma_min) / sde.t_end;
}

}  // namespace

double Preset::slope(double t) const {
    return kind == Kind::ve ? 0 : -beta(*this, t) / 2;
}

double Preset::g_squared(double t) const {
    if (kind == Kind::ve)
        return growth_rate(*this) * sigma_min * sigma_min * std::exp(growth_rate(*this) * t);
    if (kind == Kind::subvp) return -beta(*this, t) * std::expm1(-2 * beta_integral(*this, t));
    return beta(*this, t);
}

double Preset::m(double t) const {
    return kind == Kind::ve ? 1 : std::exp(-beta_integral(*this, t) / 2);
}

double Preset::v(double t) const {
    if (kind == Kind::ve) return sigma_min * sigma_min * std::expm1(growth_rate(*this) * t);
    const double lost = -std::expm1(-beta_integral(*this, t));  // 1 − m²
    return kind == Kind::subvp ? lost * lost : lost;
}

double Preset::prior_variance() const {
    return kind == Kind::ve ? sigma_max * sigma_max : 1;
}

std::vector<double> even_times(double from, double to, int steps) {
    std::vector<double> times(steps + 1);
    for (int k = 0; k <= steps; ++k) times[k] = std::lerp(from, to, static_cast<double>(k) / steps);
    return times;
}

}  // namespace driftback
