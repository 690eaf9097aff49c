#include "measure/algebra.hpp"

#include <Eigen/Eigenvalues>

#include "measure/dense.hpp"

namespace driftback {

using Solver = Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>;

Spectrum spectrum_of(const Points& symmetric) {
    const Solver solver(Eigen::MatrixXd(as_matrix(symmetric)), Eigen::ComputeEigenvectors);
    Spectrum spectrum{{solver.eigenvalues().begin(), solver.eigenvalues().end()}, symmetric};
    as_matrix(spectrum.axes) = solver.eigenvectors().transpose();
    return spectrum;
}

std::vector<double> eigenvalues_of(const Points& symmetric) {
    const Solver solver(Eigen::MatrixXd(as_matrix(symmetric)), Eigen::EigenvaluesOnly);
    return {solver.eigenvalues().begin(), solver.eigenvalues().end()};
}

Points transposed(const Points& matrix) {
    Points result(matrix.dimension, static_cast<int>(matrix.size()));
    as_matrix(result) = as_matrix(matrix).transpose();
    return result;
}

Points scalar_products(const Points& rows, const Points& others) {
    // Eigen's own matrices are always aligned, so the order of the sums does not depend on an address.
    const Eigen::MatrixXd left = as_matrix(others);
    Points products(rows.size(), static_cast<int>(others.size()));
    for_pieces({0, rows.size()}, 1024, [&](IdRange piece) {
        const Eigen::MatrixXd right = as_matrix(rows).middleRows(piece.first, piece.count).transpose();
        const Eigen::MatrixXd product = left * right;
        as_matrix(products).middleRows(piece.first, piece.count) = product.transpose();
    });
    return products;
}

}  // namespace driftback
