#include "core/points.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace driftback {

Cloud equally_weighted(Points points) {
    std::vector<double> weights(points.size(), 1.0);
    return {std::move(points), std::move(weights)};
}

Cloud column_of(const Cloud& cloud, int c) {
    Cloud column{{}, cloud.weights};
    column.points.values = cloud.points.columns(c, 1);
    return column;
}

std::vector<double> subtract_mean(Points& points) {
    std::vector<double> mean(points.dimension);
    const Count n = points.size();
    for (Count i = 0; i < n; ++i) {
        for (int c = 0; c < points.dimension; ++c) mean[c] += points[i][c];
    }
    for (double& sum : mean) sum /= static_cast<double>(n);
    for (Count i = 0; i < n; ++i) {
        for (int c = 0; c < points.dimension; ++c) points[i][c] -= mean[c];
    }
    return mean;
}

Cloud distinct(const Cloud& cloud, std::vector<Count>* places) {
    const Points& points = cloud.points;
    const int d = points.dimension;
    std::vector<Count> order(points.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](Count i, Count j) {
        return std::lexicographical_compare(points[i], points[i + 1], points[j], points[j + 1]);
    });

    Cloud merged{Points(0, d), {}};
    std::vector<long double> weights;
    long double total = 0;
    if (places != nullptr) places->assign(order.size(), -1);
    for (const Count i : order) {
        if (cloud.weights[i] == 0) continue;
        const Count kept = merged.points.size();
        if (kept == 0 || !std::equal(points[i], points[i + 1], merged.points[kept - 1])) {
            merged.points.append(points[i]);
            weights.push_back(0);
        }
        if (places != nullptr) (*places)[i] = std::ssize(weights) - 1;
        weights.back() += cloud.weights[i];
        total += cloud.weights[i];
    }
    // A weight that is too small to represent must still be positive.
    for (const long double weight : weights)
        merged.weights.push_back(std::max(static_cast<double>(weight / total), 1e-300));
    return merged;
}

}  // namespace driftback
