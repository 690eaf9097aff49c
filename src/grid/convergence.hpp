#pragma once

#include <span>

namespace driftback {

/// The Richardson estimate of the error of the last of some values, each from twice the cells of the one
/// before.
struct Convergence {
    double error = 0;
    double gain = 1;  // the factor by which the next doubling should divide it
    bool converging = true;
};

/// Three values give the order, and a fourth confirms it. Two give only a guess. Differences up to
/// `negligible` may be noise, so they need not fall.
Convergence convergence_of(std::span<const double> values, double negligible);

}  // namespace driftback
