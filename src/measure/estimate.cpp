#include "measure/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace driftback {
namespace {

double average(std::span<const double> values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double root_of_difference(double a, double b) {
    return a > b ? std::sqrt(a - b) * std::sqrt(a + b) : 0;
}

}  // namespace

double deviation_of(std::span<const double> values) {
    const double mean = average(values);
    double length = 0;
    for (const double value : values) length = std::hypot(length, value - mean);
    return length / std::sqrt(static_cast<double>(values.size() - 1));
}

Estimate mean_of(std::span<const double> values) {
    return {average(values), deviation_of(values) / std::sqrt(static_cast<double>(values.size())), {}};
}

Estimate Distance::excess() const {
    const double value = root_of_difference(estimate.value, floor.value);
    const double unit = std::max(estimate.value, floor.value);
    if (unit == 0) return {};
    // The square has the error s². Near 0 the root is not linear, and its error is such that the value is as
    // many errors from 0 as the square is.
    const double s = std::sqrt(2 * unit) * std::sqrt(std::hypot(estimate.value / unit * estimate.error,
                                                                floor.value / unit * floor.error));
    if (value <= s) return {value, s, {}};
    return {value, s * (s / (value + root_of_difference(value, std::numbers::sqrt3 * s))), {}};
}

double Distance::resolution() const {
    return root_of_difference(*threshold, floor.value);
}

double Distance::strength() const {
    if (!threshold || excess().value == 0) return 0;
    return std::min(excess().value / resolution(), 1e6);
}

void Distance::scale(double factor) {
    for (Estimate* part : {&estimate, &floor}) {
        part->value *= factor;
        part->error *= factor;
    }
    if (threshold) *threshold *= factor;
}

}  // namespace driftback
