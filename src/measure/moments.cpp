#include "measure/moments.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "measure/dense.hpp"
#include "parallel/exact_sums.hpp"
#include "sums/sums.hpp"

namespace driftback {
namespace {

/// Each column's midrange, and a power of two above its half range. They bring every term of the sums to
/// order 1.
Units bounding_units(const Communicator& comm, Survivors rows) {
    const int d = rows.values.width();
    std::vector<double> most;
    comm.together([&] { most = extremes_of(rows); });
    comm.reduce(std::span(most), MPI_MAX);
    Units units;
    for (int c = 0; c < d; ++c) {
        const double half_range = most[c] / 2 + most[d + c] / 2;
        units.shift.push_back(most[c] / 2 - most[d + c] / 2 + 0.0);  // + 0.0 settles the sign of a zero
        units.scale.push_back(std::ldexp(1.0, std::clamp(std::ilogb(half_range), -1000, 1022) + 1));
    }
    return units;
}

Offsets offsets_in(const Units& units) {
    Offsets offsets{units.shift, units.scale};
    for (double& factor : offsets.factor) factor = 1 / factor;
    return offsets;
}

ExactSums sum_over_ranks(const Communicator& comm, const std::function<std::vector<Fixed>()>& own) {
    std::vector<Fixed> mine;
    comm.together([&] { mine = own(); });
    ExactSums sums(std::move(mine));
    sums.reduce(comm);
    return sums;
}

/// Σ w (x − mean)(x − mean)ᵀ
Moments weighted_moments(const Points& points, const Eigen::VectorXd& weights) {
    const int d = points.dimension;
    const auto all = as_matrix(points);
    Moments moments{std::vector<double>(d), Points(d, d), {}, {}};
    Eigen::Map<Eigen::RowVectorXd> mean(moments.mean.data(), d);
    for (Count i = 0; i < points.size(); ++i) mean += weights[i] * (all.row(i) - all.row(0));
    mean += all.row(0);
    for_pieces({0, points.size()}, 4 * bundle_size, [&](IdRange piece) {
        const Eigen::MatrixXd rows = weights.segment(piece.first, piece.count).cwiseSqrt().asDiagonal() *
                                     (all.middleRows(piece.first, piece.count).rowwise() - mean);
        as_matrix(moments.covariance) += Eigen::MatrixXd(lower_gram(rows).selfadjointView<Eigen::Lower>());
    });
    return moments;
}

}  // namespace

Moments Moments::in(const Units& units) && {
    const int d = covariance.dimension;
    for (int i = 0; i < d; ++i) {
        mean[i] = units.shift[i] + units.scale[i] * mean[i];
        for (int j = 0; j < d; ++j) covariance[i][j] *= units.scale[i] * units.scale[j];
        if (mean_error.empty()) continue;
        mean_error[i] *= units.scale[i];
        for (int j = 0; j < d; ++j) covariance_error[i][j] *= units.scale[i] * units.scale[j];
    }
    return std::move(*this);
}

Moments ensemble_moments(const Communicator& comm, const Field& position, const Field* exit_step) {
    const int d = position.width();
    constexpr Count powers = PowerSums::powers;
    const Survivors rows{position, exit_step};
    Units units = bounding_units(comm, rows);
    const ExactSums first = sum_over_ranks(comm, [&] {
        PowerSums sums(position.owned(), offsets_in(units));
        sums.add(rows);
        return sums.totals(std::vector<double>(powers * d + 1, 1));
    });
    const double n = first[powers * d];
    for (int c = 0; c < d; ++c) units.shift[c] += units.scale[c] * (first[powers * c] / n);

    const Count pairs = Count{d} * (d + 1) / 2;
    const ExactSums higher = sum_over_ranks(comm, [&] { return product_sums(rows, offsets_in(units)); });

    Moments moments{std::vector<double>(d), Points(d, d), std::vector<double>(d), Points(d, d)};
    Count index = 0;
    for (int j = 0; j < d; ++j) {
        for (int i = j; i < d; ++i, ++index) {
            const double covariance = higher[index] / n;
            const double spread = std::max(0.0, higher[pairs + index] / n - covariance * covariance);
            moments.covariance[i][j] = moments.covariance[j][i] = covariance;
            moments.covariance_error[i][j] = moments.covariance_error[j][i] = std::sqrt(spread / (n - 1));
        }
        moments.mean_error[j] = std::sqrt(moments.covariance[j][j] / (n - 1));
    }
    return std::move(moments).in(units);
}

Moments moments_of(const Points& sample) {
    return weighted_moments(sample,
                            Eigen::VectorXd::Constant(sample.size(), 1 / static_cast<double>(sample.size())));
}

Moments moments_of(const Mixture& law) {
    const int d = law.dimension();
    Moments moments =
        weighted_moments(law.means, Eigen::Map<const Eigen::VectorXd>(law.weights.data(), law.modes()));
    for (Count shape = 0; shape < law.variances.size(); ++shape) {
        const double weight = law.variances.size() == 1 ? 1 : law.weights[shape];
        const Eigen::VectorXd variances = weight * as_matrix(law.variances).row(shape).transpose();
        if (law.rotated()) {
            const Eigen::MatrixXd axes =
                variances.cwiseSqrt().asDiagonal() * as_matrix(law.axes).middleRows(shape * d, d);
            as_matrix(moments.covariance) +=
                Eigen::MatrixXd(lower_gram(axes).selfadjointView<Eigen::Lower>());
        } else {
            as_matrix(moments.covariance).diagonal() += variances;
        }
    }
    return moments;
}

}  // namespace driftback
