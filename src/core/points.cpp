#include "core/points.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace driftback {

Cloud equally_weighted(Points points) {
    std::vector<double> weights(points.size(), 1.0);
    return {std::move(points), std::move(weights)};
}

Cloud distinct(const Cloud& cloud) {
    const Points& points = cloud.points;
    const int d = points.dimension;
    std::vector<Count> order(points.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](Count i, Count j) {
        return std::lexicographical_compare(points[i], points[i + 1], points[j], points[j + 1]);
    });

    Cloud merged{Points(0, d), {}};
    const double largest = *std::max_element(cloud.weights.begin(), cloud.weights.end());
    long double total = 0;
    for (const Count i : order) {
        const double weight = cloud.weights[i] / largest;
        if (weight == 0) continue;
        const Count kept = merged.points.size();
        if (kept == 0 || !std::equal(points[i], points[i + 1], merged.points[kept - 1])) {
            merged.points.append(points[i]);
            merged.weights.push_back(0);
        }
        merged.weights.back() += weight;
        total += weight;
    }
    for (double& weight : merged.weights) weight = static_cast<double>(weight / total);
    return merged;
}

}  // namespace driftback
