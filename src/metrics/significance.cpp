#include "metrics/significance.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <vector>

#include "measure/estimate.hpp"

namespace driftback {

double normal_critical_value(double chance) {
    double z = 0;
    for (int k = 5; k > -40; --k) {
        if (const double next = z + std::ldexp(1.0, k); std::erfc(next / std::numbers::sqrt2) / 2 >= chance)
            z = next;
    }
    return z;
}

// Wallace's (1959) approximation, which is within 2% from 8 degrees of freedom up.
double student_critical_value(double chance, double freedom) {
    const double z = normal_critical_value(chance);
    return std::sqrt(freedom * std::expm1(z * z * (freedom - 1.5) / std::pow(freedom - 1, 2)));
}

double critical_value(double chance, std::span<const double> sample, int count) {
    const auto size = static_cast<double>(sample.size());
    const double mean = mean_of(sample).value;
    const double deviation = deviation_of(sample);
    if (deviation == 0) return mean;
    double skewness = 0;
    for (const double value : sample) skewness += std::pow((value - mean) / deviation, 3) / size;
    // A sample understates its law's skewness. The margin keeps the chance for χ² with one degree of freedom.
    skewness = 1.2 * std::max(skewness, 0.0) + 4 / std::sqrt(size);

    // The gamma law's quantile, by Wilson and Hilferty's cube root.
    const double z = normal_critical_value(chance);
    const double g = std::min(skewness / std::sqrt(count), 4.0);
    const double quantile = 2 / g * (std::pow(1 - g * g / 36 + g * z / 6, 3) - 1);
    // A gamma law's kurtosis makes its sample's deviation as uncertain as that of so few normals.
    const double freedom = std::max(4.0, 2 * (size - 1) / (2 + 0.75 * skewness * skewness));
    const double fitted = mean + deviation * std::sqrt(1.0 / count + 1 / size) * quantile *
                                     student_critical_value(chance, freedom) / z;
    // One outlying row can make a tail that no moment shows.
    std::vector<double> falling(sample.begin(), sample.end());
    std::ranges::sort(falling, std::greater());
    return std::max(fitted, mean + (falling[static_cast<std::size_t>(chance * (size - 1))] - mean) / count);
}

double threshold_of(std::vector<double> floors, int batches, double chance) {
    const double unit = std::ranges::max(floors);
    if (!std::isnormal(unit)) return unit;
    for (double& floor : floors) floor = std::pow(floor / unit, 2);
    return (1 + 1e-9) * unit * std::sqrt(critical_value(chance, floors, batches));  // beyond rounding
}

}  // namespace driftback
