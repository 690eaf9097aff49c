#include "learn/conditioning.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace driftback {

void factor_upper(Points& matrix) {
    const int n = matrix.dimension;
    const double least =
        n == 0 ? 0 : 1e-13 * std::abs(matrix[0][0]) + 1e-300;  // a noiseless process is singular to rounding
    for (int k = 0; k < n; ++k) {
        double* row = matrix[k];
        const double pivot = std::sqrt(std::max(row[k], least));
        const double inverse = 1 / pivot;
        for (int j = k + 1; j < n; ++j) row[j] *= inverse;
        row[k] = pivot;
        for (int i = k + 1; i < n; ++i) {
            double* below = matrix[i];
            const double factor = row[i];
            for (int j = i; j < n; ++j) below[j] -= factor * row[j];
        }
    }
}

Conditioned conditioned(const std::vector<double>& mean, const std::function<double(int, int)>& covariance,
                        std::span<const double> seen) {
    const auto n = static_cast<int>(seen.size());
    Points root(n, n);
    for (int i = 0; i < n; ++i) {
        for (int j = i; j < n; ++j) root[i][j] = covariance(i, j);
    }
    factor_upper(root);
    const auto whiten = [&](std::vector<double>& v) {
        for (int i = 0; i < n; ++i) {
            const double entry = v[i] /= root[i][i];
            for (int j = i + 1; j < n; ++j) v[j] -= entry * root[i][j];
        }
    };
    std::vector<double> surprise(n);
    for (int i = 0; i < n; ++i) surprise[i] = seen[i] - mean[i];
    whiten(surprise);

    Conditioned result;
    for (int i = 0; i < n; ++i) result.log_evidence -= surprise[i] * surprise[i] / 2 + std::log(root[i][i]);
    std::vector<double> link(n);
    for (int k = n; k < std::ssize(mean); ++k) {
        for (int i = 0; i < n; ++i) link[i] = covariance(i, k);
        whiten(link);
        const double own = covariance(k, k);
        result.mean.push_back(std::inner_product(link.begin(), link.end(), surprise.begin(), mean[k]));
        result.variance.push_back(
            std::max(own - std::inner_product(link.begin(), link.end(), link.begin(), 0.0), 1e-13 * own));
    }
    return result;
}

}  // namespace driftback
