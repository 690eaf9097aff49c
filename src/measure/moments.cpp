#include "measure/moments.hpp"

#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "core/backend.hpp"
#include "core/interrupt.hpp"
#include "measure/dense.hpp"
#include "parallel/exact_sums.hpp"

namespace driftback {
namespace {

struct Sample {
    const Field& position;
    const Field* exit_step;
};

/// Moves the survivors among `range` to its front, and returns their number. With no exit steps all survive.
Count pack_survivors(Points& rows, const Points& exit_steps, IdRange range) {
    if (exit_steps.values.empty()) return range.count;
    Count kept = 0;
    for (Count i = range.first; i < range.end(); ++i) {
        if (exit_steps.values[i] == 0)
            std::memmove(rows[range.first + kept++], rows[i], rows.dimension * sizeof(double));
    }
    return kept;
}

/// Calls `visit(thread, rows)` for each owned bundle, as a matrix with a row for each particle.
template <class Visit>
void for_bundles(const Communicator& comm, Sample sample, const Visit& visit) {
    const Field& position = sample.position;
    const int d = position.width();
    const auto visit_piece = [&](IdRange piece) {
        check_stop();
        Points points = position.points(piece);
        const Points exits = sample.exit_step != nullptr ? sample.exit_step->points(piece) : Points();
        for_thread_parts("moments", ceil_div(piece.count, bundle_size), [&](int thread, IdRange bundles) {
            Eigen::MatrixXd rows;  // aligned the same way for every bundle, so its sums have one order
            for (Count b = bundles.first; b < bundles.end(); ++b) {
                const IdRange ids = IdRange{b * bundle_size, bundle_size}.overlap({0, piece.count});
                rows = Eigen::Map<const RowMatrix>(points[ids.first], pack_survivors(points, exits, ids), d);
                if (rows.rows() > 0) visit(thread, rows);
            }
        });
    };
    comm.together([&] {
        for_pieces(position.owned(), std::max(piece_rows(d), host_threads() * bundle_size), visit_piece);
    });
}

/// The sums of `add(sums, rows)` over all bundles of all ranks.
template <class Add>
ExactSums sum_bundles(const Communicator& comm, Sample sample, Count size, const Add& add) {
    std::vector<ExactSums> sums(host_threads(),
                                ExactSums(size + 8));  // the spare keeps threads' cache lines apart
    for_bundles(comm, sample, [&](int thread, Eigen::MatrixXd& rows) { add(sums[thread], rows); });
    for (std::size_t thread = 1; thread < sums.size(); ++thread) sums[0].merge(sums[thread]);
    sums[0].reduce(comm);
    return std::move(sums[0]);
}

/// Each column's midrange, and a power of two above its half range. They bring every term of the sums to
/// order 1.
Units bounding_units(const Communicator& comm, Sample sample) {
    const int d = sample.position.width();
    Points extremes(host_threads(), 2 * d + 8);  // the greatest x, then the greatest −x
    std::ranges::fill(extremes.values, -std::numeric_limits<double>::infinity());
    for_bundles(comm, sample, [&](int thread, const Eigen::MatrixXd& rows) {
        for (int c = 0; c < d; ++c) {
            extremes[thread][c] = std::max(extremes[thread][c], rows.col(c).maxCoeff());
            extremes[thread][d + c] = std::max(extremes[thread][d + c], -rows.col(c).minCoeff());
        }
    });
    Eigen::RowVectorXd most = as_matrix(extremes).colwise().maxCoeff();
    comm.reduce(std::span(most.data(), most.size()), MPI_MAX);
    Units units;
    for (int c = 0; c < d; ++c) {
        const double half_range = most[c] / 2 + most[d + c] / 2;
        units.shift.push_back(most[c] / 2 - most[d + c] / 2 + 0.0);  // + 0.0 settles the sign of a zero
        units.scale.push_back(std::ldexp(1.0, std::clamp(std::ilogb(half_range), -1000, 1022) + 1));
    }
    return units;
}

void normalise(Eigen::MatrixXd& rows, const Units& units) {
    for (int c = 0; c < rows.cols(); ++c)
        rows.col(c) = (rows.col(c).array() - units.shift[c]) * (1 / units.scale[c]);
}

/// Adds the lower triangle of rowsᵀ rows, column by column from `index`.
void add_products(const Eigen::MatrixXd& rows, ExactSums& sums, Count index) {
    const Count d = rows.cols();
    const bool small = d <= 16;
    const Eigen::MatrixXd products = small ? Eigen::MatrixXd() : lower_gram(rows);
    for (Count j = 0; j < d; ++j) {
        for (Count i = j; i < d; ++i)
            sums.add(index++, small ? rows.col(i).dot(rows.col(j)) : products(i, j));
    }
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
    const Sample sample{position, exit_step};
    Units units = bounding_units(comm, sample);
    const ExactSums first = sum_bundles(comm, sample, d + 1, [&](ExactSums& sums, Eigen::MatrixXd& rows) {
        normalise(rows, units);
        sums.add(d, static_cast<double>(rows.rows()));
        for (int c = 0; c < d; ++c) sums.add(c, rows.col(c).sum());
    });
    const double n = first[d];
    for (int c = 0; c < d; ++c) units.shift[c] += units.scale[c] * (first[c] / n);

    const Count pairs = Count{d} * (d + 1) / 2;
    const ExactSums higher =
        sum_bundles(comm, sample, 2 * pairs, [&](ExactSums& sums, Eigen::MatrixXd& rows) {
            normalise(rows, units);
            add_products(rows, sums, 0);
            rows = rows.array().square();
            add_products(rows, sums, pairs);
        });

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
