#pragma once

#include <Eigen/Core>

#include "core/points.hpp"

namespace driftback {

using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline Eigen::Map<RowMatrix> as_matrix(Points& points) {
    return {points.values.data(), points.size(), points.dimension};
}

inline Eigen::Map<const RowMatrix> as_matrix(const Points& points) {
    return {points.values.data(), points.size(), points.dimension};
}

/// The lower triangle of rowsᵀ rows, with zeros above.
inline Eigen::MatrixXd lower_gram(const Eigen::MatrixXd& rows) {
    Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(rows.cols(), rows.cols());
    gram.selfadjointView<Eigen::Lower>().rankUpdate(rows.transpose());
    return gram;
}

}  // namespace driftback
