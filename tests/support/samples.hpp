#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "core/points.hpp"
#include "model/mixture.hpp"

namespace driftback::test {

inline Points rows(int dimension, std::vector<double> values) {
    Points points(0, dimension);
    points.values = std::move(values);
    return points;
}

inline Mixture gaussian(const std::vector<double>& mean, double deviation) {
    Mixture law = centred_gaussian(static_cast<int>(mean.size()), deviation * deviation);
    law.means.values = mean;
    return law;
}

inline Mixture ring(double deviation = 0.1) {
    Mixture law = centred_gaussian(2, deviation * deviation);
    law.weights.assign(8, 0.125);
    law.means = Points(8, 2);
    for (int k = 0; k < 8; ++k) {
        law.means[k][0] = 2 * std::cos(k * std::numbers::pi / 4);
        law.means[k][1] = 2 * std::sin(k * std::numbers::pi / 4);
    }
    return law;
}

/// How many standard errors the mean of f(i) over n independent i lies from `expected`.
template <class F>
double z_score(Count n, double expected, const F& f) {
    double sum = 0;
    double squares = 0;
    for (Count i = 0; i < n; ++i) {
        const double deviation = f(i) - expected;
        sum += deviation;
        squares += deviation * deviation;
    }
    return std::abs(sum) / std::sqrt(squares - sum * sum / static_cast<double>(n));
}

/// A true statement is beyond this once in 150,000 tries.
inline constexpr double z_limit = 4.5;

}  // namespace driftback::test
