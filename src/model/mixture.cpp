#include "model/mixture.hpp"

#include <algorithm>

namespace driftback {

bool Mixture::has_density() const {
    return std::ranges::all_of(variances.values, [](double v) { return v > 0; });
}

bool Mixture::is_discrete() const {
    return std::ranges::all_of(variances.values, [](double v) { return v == 0; });
}

std::vector<double> Mixture::mean() const {
    // Offsets from the first mode make the mean of a constant column exact.
    std::vector<double> result(dimension());
    for (Count k = 0; k < modes(); ++k) {
        for (int c = 0; c < dimension(); ++c) result[c] += weights[k] * (means[k][c] - means[0][c]);
    }
    for (int c = 0; c < dimension(); ++c) result[c] += means[0][c];
    return result;
}

std::vector<double> Mixture::variance() const {
    const int d = dimension();
    const std::vector<double> centre = mean();
    std::vector<double> result(d);
    for (Count k = 0; k < modes(); ++k) {
        for (int c = 0; c < d; ++c)
            result[c] += weights[k] * (means[k][c] - centre[c]) * (means[k][c] - centre[c]);
    }
    for (Count shape = 0; shape < variances.size(); ++shape) {
        for (int j = 0; j < d; ++j) {
            const double along = (variances.size() == 1 ? 1 : weights[shape]) * variances[shape][j];
            if (!rotated()) result[j] += along;
            for (int c = 0; c < d && rotated(); ++c)
                result[c] += along * axes[shape * d + j][c] * axes[shape * d + j][c];
        }
    }
    return result;
}

Mixture Mixture::mode(Count index) const {
    const Count shape = shape_of(index);
    return {{1.0},
            means.slice({index, 1}),
            variances.slice({shape, 1}),
            rotated() ? axes.slice({shape * dimension(), dimension()}) : axes};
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
