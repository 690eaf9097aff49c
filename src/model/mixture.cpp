#include "model/mixture.hpp"

#include <algorithm>

namespace driftback {

bool Mixture::has_density() const {
    return std::ranges::all_of(variances.values, [](double v) { return v > 0; });
}

bool Mixture::is_discrete() const {
    return std::ranges::all_of(variances.values, [](double v) { return v == 0; });
}

Mixture Mixture::noised(double m, double v) const {
    Mixture result = *this;
    for (double& mean : result.means.values) mean *= m;
    for (double& variance : result.variances.values) variance = m * m * variance + v;
    return result;
}

Mixture centred_gaussian(int dimension, double variance) {
    Mixture gaussian{{1.0}, Points(1, dimension), Points(1, dimension), Points(0, dimension)};
    std::ranges::fill(gaussian.variances.values, variance);
    return gaussian;
}

}  // namespace driftback
