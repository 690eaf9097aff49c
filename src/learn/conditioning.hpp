#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/points.hpp"

namespace driftback {

/// Overwrites the upper triangle of a positive definite matrix with U, where Uᵀ U is the matrix.
void factor_upper(Points& matrix);

struct Conditioned {
    std::vector<double> mean;  // of the entries that were not seen
    std::vector<double> variance;
    double log_evidence = 0;  // of those that were, up to a constant that depends on their number
};

/// A Gaussian vector, given that its first entries are `seen`.
Conditioned conditioned(const std::vector<double>& mean, const std::function<double(int, int)>& covariance,
                        std::span<const double> seen);

}  // namespace driftback
