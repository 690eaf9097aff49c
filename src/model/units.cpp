#include "model/units.hpp"

#include <cmath>

namespace driftback {

Units Units::identity(int dimension) {
    return {std::vector<double>(dimension, 0.0), std::vector<double>(dimension, 1.0)};
}

Units Units::standardising(const Cloud& cloud) {
    const Points& points = cloud.points;
    const int d = points.dimension;
    // Offsets from the first row make the mean of a constant column exact.
    std::vector<long double> offset(d);
    std::vector<long double> variance(d);
    for (Count i = 0; i < points.size(); ++i) {
        for (int c = 0; c < d; ++c) offset[c] += cloud.weights[i] * (points[i][c] - points[0][c]);
    }
    for (Count i = 0; i < points.size(); ++i) {
        for (int c = 0; c < d; ++c) {
            const long double deviation = points[i][c] - points[0][c] - offset[c];
            variance[c] += cloud.weights[i] * deviation * deviation;
        }
    }
    Units units;
    for (int c = 0; c < d; ++c) {
        units.shift.push_back(static_cast<double>(points[0][c] + offset[c]));
        units.scale.push_back(static_cast<double>(std::sqrt(variance[c])));
    }
    return units;
}

Units Units::standardising(const Points& sample) {
    return standardising(Cloud{sample, std::vector(sample.size(), 1 / static_cast<double>(sample.size()))});
}

void Units::to_user(Points& points) const {
    const Count count = points.size();
    for (int c = 0; c < points.dimension; ++c) {
        if (shift[c] == 0 && scale[c] == 1) continue;
        for (Count i = 0; i < count; ++i) points[i][c] = shift[c] + scale[c] * points[i][c];
    }
}

void Units::to_model(Points& points) const {
    const Count count = points.size();
    for (Count i = 0; i < count; ++i) {
        for (int c = 0; c < points.dimension; ++c) {
            points[i][c] = scale[c] == 0 ? 0 : (points[i][c] - shift[c]) / scale[c];
        }
    }
}

Mixture Units::to_model(Mixture law) const {
    to_model(law.means);
    for (Count i = 0; i < law.variances.size(); ++i) {
        for (int c = 0; c < law.dimension(); ++c) {
            law.variances[i][c] = scale[c] == 0 ? 0 : law.variances[i][c] / scale[c] / scale[c];
        }
    }
    return law;
}

bool Units::fit_float32() const {
    for (std::size_t c = 0; c < scale.size(); ++c) {
        if (scale[c] == 0) {
            if (static_cast<float>(shift[c]) != shift[c]) return false;
        } else if (scale[c] < 1e-25 || scale[c] > 1e25 || std::abs(shift[c]) > 100 * scale[c]) {
            return false;
        }
    }
    return true;
}

}  // namespace driftback
