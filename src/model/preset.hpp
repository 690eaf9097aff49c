#pragma once

#include <vector>

namespace driftback {

/// dX = slope(t) X dt + g(t) dW, whose solution is X_t = m(t) X_0 + √v(t) ξ.
struct Preset {
    enum class Kind { vp, subvp, ve };

    Kind kind = Kind::vp;
    double t_end = 1;
    double beta_min = 0.1;
    double beta_max = 20;
    double sigma_min = 0.01;
    double sigma_max = 50;

    double slope(double t) const;
    double g_squared(double t) const;
    double m(double t) const;
    double v(double t) const;
    /// The prior is N(0, prior_variance · I).
    double prior_variance() const;
};

/// steps + 1 evenly spaced times, the first exactly `from` and the last exactly `to`.
std::vector<double> even_times(double from, double to, int steps);

}  // namespace driftback
