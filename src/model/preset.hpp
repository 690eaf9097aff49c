#pragma once

#include <vector>

#include "formula/expr.hpp"

namespace driftback {

/// dX = slope(t) X dt + g(t) dW, whose solution is X_t = m(t) X_0 + √v(t) ξ.
struct Preset {
    enum class Kind { vp, subvp, ve, ddpm };

    Kind kind = Kind::vp;
    double t_end = 1;
    double beta_min = 0.1;
    double beta_max = 20;
    double sigma_min = 0.01;
    double sigma_max = 50;
    // Of `ddpm`, which is `vp` with a constant β on each level. Level k ends at the time (k + 1) T / levels.
    int levels = 0;
    SharedList level_rates = {};  // −log(1 − β_k)
    SharedList level_sums = {};   // of the rates before k

    /// Each β must be above 0 and below 1.
    static Preset of_levels(const std::vector<double>& betas, double t_end);
    double end_of_level(int level) const { return t_end * ((level + 1.0) / levels); }

    Expr slope(const Expr& t) const;
    Expr g_squared(const Expr& t) const;
    Expr log_m(const Expr& t) const;
    Expr v(const Expr& t) const;

    double m(double t) const { return exp(log_m(t)).value(); }
    double v(double t) const { return v(Expr(t)).value(); }
    /// The prior is N(0, prior_variance · I).
    double prior_variance() const;
};

enum class BetaSchedule { linear, scaled_linear, cosine, sigmoid };

/// The cosine schedule has no use for `first` and `last`.
std::vector<double> scheduled_betas(BetaSchedule schedule, int levels, double first, double last);

/// steps + 1 evenly spaced times, the first exactly `from` and the last exactly `to`.
std::vector<double> even_times(double from, double to, int steps);

}  // namespace driftback
