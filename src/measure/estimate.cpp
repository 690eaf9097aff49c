#include "measure/estimate.hpp"

#include <cmath>
#include <numeric>

namespace driftback {
namespace {

double average(std::span<const double> values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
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

}  // namespace driftback
