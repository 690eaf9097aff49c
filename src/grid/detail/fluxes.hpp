#pragma once

// The flux of ∂p/∂t = −∂(f p − ∂(D p)) through one face between cells of width 1. It is Scharfetter and
// Gummel's, which is the true flux averaged between two centres, with a weight that leans upwind.

#include <algorithm>
#include <array>
#include <cmath>

namespace driftback::detail {

/// J = up · p_below − down · p_above
struct FittedFlux {
    double up;
    double down;
    double lean;       // the average is centred lean/2 cells below the face
    double curvature;  // the weight of the second difference of J that undoes the averaging
};

inline constexpr double twelfth = 1.0 / 12;  // divisions set the pace here

/// At the two centres below a face and the two above it.
using Stencil = std::array<double, 4>;

/// coth x − 1/x at half of the cell's Péclet number v / D. It is 0 for pure diffusion and ±1 for pure
/// drift.
inline double upwinding(double v, double diffusion) {
    if (v == 0) return 0;
    if (std::abs(v) > 80 * diffusion) return std::copysign(1.0, v) - 2 * diffusion / v;
    const double x = v / (2 * diffusion);
    const double s = x * x;
    if (s < 0.25) {  // Taylor's series, in Estrin's order
        const double high = (2.0 / 945 - s * (1.0 / 4725)) + s * s * (2.0 / 93555 - s * 2.16e-6);
        return x * ((1.0 / 3 - s * (1.0 / 45)) + s * s * high);
    }
    return 1 + 2 / (std::exp(2 * x) - 1) - 1 / x;
}

/// The rate at which the fitted flux takes mass from the cell that `v` points away from.
inline double fitted_rate(double v, double diffusion) {
    if (v < -8 * diffusion)  // the sum below would cancel
        return diffusion > 0 ? v / -std::expm1(-v / diffusion) : 0;
    return v * (1 + upwinding(v, diffusion)) / 2 + diffusion;
}

/// Half the mean of s (1 − s) under the weight, where s goes from 0 to 1 between the centres.
inline double weight_spread(double lean, double v, double diffusion) {
    return std::abs(lean) > 1e-8 ? lean * diffusion / (2 * v) : twelfth;
}

/// For smooth coefficients, of which D may be zero.
inline FittedFlux smooth_flux(const Stencil& drift, const Stencil& diffusion) {
    // The mean, the first difference and the second difference at the face.
    const auto local = [](const Stencil& s) {
        return std::array{(s[1] + s[2]) / 2, s[2] - s[1], (s[0] + s[3] - s[1] - s[2]) / 2};
    };
    const auto [f, df, ddf] = local(drift);
    const auto [g, dg, ddg] = local(diffusion);
    const double lean = upwinding(f, g);
    // The flux is (f − D′) p − D p′. The other terms cancel the errors of order 2 that varying coefficients
    // make.
    const double dv = df - ddg;
    double v = f - dg - ddf * twelfth - lean / 2 * dv;
    // Where the drift grows many times from cell to cell, they could turn it round and make a false well.
    if (drift[1] * drift[2] > 0 &&
        std::abs(ddf) > 3 * std::max(std::min(std::abs(drift[1]), std::abs(drift[2])), g))
        v += ddf * twelfth;
    const double fitted = g > 0 ? std::clamp(g - (ddg + dg * dg / g + dv) * twelfth, g / 2, 2 * g) : 0;
    const double against = fitted_rate(-std::abs(v), fitted);
    return {against + std::max(v, 0.0), against + std::max(-v, 0.0), lean,
            lean * lean / 4 - 1.0 / 6 + weight_spread(lean, f, g)};
}

/// For coefficients that may jump at a face or be singular at a wall, with D > 0. There D p is smooth where p
/// is not, and the flux is the fall of D p e^−ψ over the integral of the scale density e^−ψ, with ψ′ = f/D.
/// `slope` is ψ′ per cell, without the part that grading adds. That part rises by `stretch` between the two
/// centres, and its slope by `stretch_bend`.
inline FittedFlux scale_flux(const Stencil& slope, const Stencil& diffusion, double stretch,
                             double stretch_bend) {
    // The harmonic mean of the second differences on either side ignores a jump on one.
    const double before = slope[0] - 2 * slope[1] + slope[2];
    const double after = slope[1] - 2 * slope[2] + slope[3];
    const double second = before * after > 0 ? 2 * before * after / (before + after) : 0;
    const double rise = (slope[1] + slope[2]) / 2 - second * twelfth + stretch;
    const double lean = upwinding(rise, 1);
    const double spread = weight_spread(lean, rise, 1);
    const double conductance = std::clamp(1 - (slope[2] - slope[1] + stretch_bend) * spread, 0.25, 4.0);
    const double against = fitted_rate(-std::abs(rise), 1);
    return {conductance * diffusion[1] * (against + std::max(rise, 0.0)),
            conductance * diffusion[2] * (against + std::max(-rise, 0.0)), lean,
            lean * lean / 4 - 1.0 / 6 + spread};
}

}  // namespace driftback::detail
