#include "measure/column_moments.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/backend.hpp"
#include "parallel/exact_sums.hpp"

namespace driftback {
namespace {

constexpr int powers = 4;
constexpr int abreast = 8;  // sums that run side by side, in an order that no vector width changes

using Sums = double __attribute__((vector_size(abreast * sizeof(double))));

/// The sums of the powers of a bundle's worth of numbers.
void sum_powers(const std::array<Sums, bundle_size / abreast>& offsets, double* out) {
    std::array<Sums, powers> sums{};
    for (const Sums& x : offsets) {
        const Sums square = x * x;
        sums[0] += x;
        sums[1] += square;
        sums[2] += square * x;
        sums[3] += square * square;
    }
    for (int p = 0; p < powers; ++p) {
        const Sums& s = sums[p];
        out[p] = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
    }
}

}  // namespace

ColumnSums::ColumnSums(std::vector<double> centre)
    : centre_(std::move(centre)), bundles_(0, powers * static_cast<int>(centre_.size()) + 1) {
    for (double& value : centre_) value = std::isfinite(value) ? value : 0;
}

void ColumnSums::add(const Field& values, const Field* exit_step) {
    const int width = values.width();
    values.for_host_pieces([&](IdRange piece, const void* data) {
        const Points exits = exit_step != nullptr ? exit_step->points(piece) : Points();
        const Count before = bundles_.size();
        const Count count = ceil_div(piece.count, bundle_size);
        bundles_.values.resize((before + count) * bundles_.dimension);
        const auto sum_bundle = [&]<class Real>(const Real* rows, Count b) {
            const IdRange ids = IdRange{b * bundle_size, bundle_size}.overlap({0, piece.count});
            const double* left = exits.values.empty() ? nullptr : exits[ids.first];
            double* out = bundles_[before + b];
            out[powers * width] =
                static_cast<double>(left == nullptr ? ids.count : std::count(left, left + ids.count, 0));
            std::array<Sums, bundle_size / abreast> offsets{};
            auto* flat = reinterpret_cast<double*>(offsets.data());
            for (int c = 0; c < width; ++c) {
                const Real* column = rows + ids.first * width + c;
                const double centre = centre_[c];
                for (Count i = 0; i < ids.count; ++i) flat[i] = column[i * width] - centre;
                for (Count i = 0; i < ids.count && left != nullptr; ++i) flat[i] = left[i] == 0 ? flat[i] : 0;
                sum_powers(offsets, out + powers * c);
            }
        };
        for_thread_parts("column sums", count, [&](int, IdRange part) {
            with_real(values.type(), [&]<class Real>(Real) {
                for (Count b = part.first; b < part.end(); ++b) sum_bundle(static_cast<const Real*>(data), b);
            });
        });
    });
}

ColumnMoments ColumnSums::result(const Communicator& comm) const {
    const int size = bundles_.dimension;
    std::vector<double> scales(size);
    for (Count b = 0; b < bundles_.size(); ++b) {
        for (int k = 0; k < size; ++k)
            scales[k] = std::isnan(bundles_[b][k]) ? INFINITY : std::max(scales[k], std::abs(bundles_[b][k]));
    }
    comm.reduce(std::span(scales), MPI_MAX);
    for (double& scale : scales)
        scale = std::isfinite(scale) ? std::ldexp(1.0, std::max(std::ilogb(scale), -1000)) : NAN;
    ExactSums sums(size);
    for (Count b = 0; b < bundles_.size(); ++b) {
        for (int k = 0; k < size; ++k) sums.add(k, std::isnan(scales[k]) ? 0 : bundles_[b][k] / scales[k]);
    }
    sums.reduce(comm);

    const double n = sums[size - 1] * scales.back();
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
