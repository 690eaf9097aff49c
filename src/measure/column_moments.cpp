#include "measure/column_moments.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "parallel/exact_sums.hpp"

namespace driftback {
namespace {

std::vector<double> finite_or_zero(std::vector<double> values) {
    for (double& value : values) value = std::isfinite(value) ? value : 0;
    return values;
}

}  // namespace

ColumnSums::ColumnSums(IdRange ids, std::vector<double> centre)
    : centre_(finite_or_zero(std::move(centre))),
      sums_(ids, {centre_, std::vector<double>(centre_.size(), 1)}) {}

ColumnMoments ColumnSums::result(const Communicator& comm) const {
    constexpr int powers = PowerSums::powers;
    std::vector<double> scales = sums_.largest();
    comm.reduce(std::span(scales), MPI_MAX);
    for (double& scale : scales)
        scale = std::isfinite(scale) ? std::ldexp(1.0, std::max(std::ilogb(scale), -1000)) : NAN;
    ExactSums sums(sums_.totals(scales));
    sums.reduce(comm);

    const double n = sums[std::ssize(scales) - 1] * scales.back();
    ColumnMoments moments{std::llround(n), {}, {}};
    for (std::size_t c = 0; c < centre_.size(); ++c) {
        const auto power = [&](int p) { return sums[powers * c + p - 1] / n * scales[powers * c + p - 1]; };
        const double m = power(1);
        const double variance = std::max(power(2) - m * m, 0.0);
        const double fourth = power(4) - m * (4 * power(3) - m * (6 * power(2) - 3 * m * m));
        moments.mean.push_back({centre_[c] + m, std::sqrt(variance / (n - 1)), {}});
        moments.variance.push_back(
            {variance, std::sqrt(std::max(fourth - variance * variance, 0.0) / (n - 1)), {}});
    }
    return moments;
}

}  // namespace driftback
