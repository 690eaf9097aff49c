#include "transport/detail/alignment.hpp"

#include <Eigen/Eigenvalues>
#include <cmath>
#include <numeric>

#include "transport/detail/bounds.hpp"

namespace driftback::detail {
namespace {

constexpr int most_aligned_dimensions = 64;

using Eigen::MatrixXd;
using Eigen::VectorXd;

VectorXd centre_of(const Cloud& cloud) {
    VectorXd centre = VectorXd::Zero(cloud.points.dimension);
    for (Count i = 0; i < cloud.points.size(); ++i) {
        for (int c = 0; c < centre.size(); ++c) centre[c] += cloud.weights[i] * cloud.points[i][c];
    }
    return centre;
}

/// Any A will do, so a singular covariance is simply made a little wider.
MatrixXd spread_of(const Cloud& cloud, const VectorXd& centre) {
    MatrixXd spread = MatrixXd::Zero(centre.size(), centre.size());
    for (Count i = 0; i < cloud.points.size(); ++i) {
        const double* x = cloud.points[i];
        for (int a = 0; a < centre.size(); ++a) {
            for (int b = 0; b < centre.size(); ++b)
                spread(b, a) += cloud.weights[i] * (x[a] - centre[a]) * (x[b] - centre[b]);
        }
    }
    spread.diagonal().array() += 1e-7 * spread.trace();
    return spread;
}

Cloud mapped(const Cloud& cloud, const VectorXd& centre, const MatrixXd& map) {
    Cloud result{Points(cloud.points.size(), cloud.points.dimension), cloud.weights};
    for (Count i = 0; i < cloud.points.size(); ++i) {
        for (int a = 0; a < centre.size(); ++a) {
            for (int b = 0; b < centre.size(); ++b)
                result.points[i][a] += map(a, b) * (cloud.points[i][b] - centre[b]);
        }
    }
    return result;
}

}  // namespace

// With Σ_p = L Lᵀ and Lᵀ Σ_q L = V Λ Vᵀ, the map A = Λ^¼ Vᵀ L⁻¹ makes both covariances Λ^½.
std::optional<Network> aligned(const Network& network) {
    if (network.cost != Cost::squared_distance || network.p.points.dimension > most_aligned_dimensions)
        return std::nullopt;
    const VectorXd centre_p = centre_of(network.p);
    const VectorXd centre_q = centre_of(network.q);
    const MatrixXd spread_p = spread_of(network.p, centre_p);
    const MatrixXd spread_q = spread_of(network.q, centre_q);
    const Eigen::SelfAdjointEigenSolver<MatrixXd> first(spread_p);
    const MatrixXd root = first.operatorSqrt();
    const Eigen::SelfAdjointEigenSolver<MatrixXd> second(root * spread_q * root);
    const VectorXd common = second.eigenvalues().cwiseSqrt();
    const double saved =
        (centre_p - centre_q).squaredNorm() + spread_p.trace() + spread_q.trace() - 2 * common.sum();
    if (!(common[0] > 1e-100 && saved > 0.02 * common.sum())) return std::nullopt;
    const MatrixXd turn = second.eigenvectors().transpose();
    return Network{
        mapped(network.p, centre_p, common.cwiseSqrt().asDiagonal() * turn * first.operatorInverseSqrt()),
        mapped(network.q, centre_q, common.cwiseSqrt().cwiseInverse().asDiagonal() * turn * root),
        network.cost};
}

void restore(const Network& given, const Network& solved, int exponent, Solution& solution) {
    const double gap = std::ldexp(solution.upper - solution.lower, exponent);
    solution.upper = cost_of(given, solution.best_plan);
    solution.lower = solution.upper - gap;
    const VectorXd centre = centre_of(given.p);
    const int d = given.p.points.dimension;
    for (int j = 0; j < given.columns(); ++j) {
        const double* v = solved.q.points[j];
        solution.best_g[j] = std::ldexp(solution.best_g[j] - std::inner_product(v, v + d, v, 0.0), exponent) +
                             squared_distance(given.q.points[j], centre.data(), d);
    }
}

}  // namespace driftback::detail
