#include "transport/kd_tree.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/backend.hpp"

namespace driftback {
namespace {

/// Of one component of some points, which lies between `low` and `high`. A histogram finds the few among
/// which it is.
double median_of(const Points& points, IdRange range, int axis, double low, double high) {
    const int bins = static_cast<int>(std::min<Count>(range.count, 2048));
    const double scale = std::isnormal((bins - 1) / (high - low)) ? (bins - 1) / (high - low) : 0;
    const auto bin_of = [&](Count i) {
        return scale > 0 ? static_cast<int>((points[i][axis] - low) * scale) : 0;
    };
    std::vector<Count> counts(bins);
    for (Count i = range.first; i < range.end(); ++i) ++counts[bin_of(i)];
    Count place = range.count / 2;
    int bin = 0;
    while (place >= counts[bin]) place -= counts[bin++];
    std::vector<double> keys;
    keys.reserve(counts[bin]);
    for (Count i = range.first; i < range.end(); ++i) {
        if (bin_of(i) == bin) keys.push_back(points[i][axis]);
    }
    std::nth_element(keys.begin(), keys.begin() + place, keys.end());
    return keys[place];
}

}  // namespace

KdTree::KdTree(Points points, Count leaf_size) : points_(std::move(points)), origins_(points_.size()) {
    std::iota(origins_.begin(), origins_.end(), 0);
    while (ceil_div(points_.size(), first_leaf_) > leaf_size) first_leaf_ *= 2;
    cells_.resize(nodes());
    boxes_ = Points(2 * nodes(), points_.dimension);
    cells_[1] = {0, points_.size()};
    for (Count level = 1; level <= first_leaf_; level *= 2) {
        for_thread_parts("kd-tree", level, [&](int, IdRange part) {
            for (Count i = part.first; i < part.end(); ++i) split(level + i);
        });
    }
}

void KdTree::split(Count node) {
    const int d = points_.dimension;
    const IdRange range = cells_[node];
    double* low = boxes_[2 * node];
    double* high = boxes_[2 * node + 1];
    int axis = 0;
    for (int c = 0; c < d; ++c) {
        double least = points_[range.first][c];
        double most = least;
        for (Count i = range.first; i < range.end(); ++i) {
            least = std::min(least, points_[i][c]);
            most = std::max(most, points_[i][c]);
        }
        low[c] = least;
        high[c] = most;
        if (most - least > high[axis] - low[axis]) axis = c;
    }
    if (node >= first_leaf_) return;

    const Count half = range.count / 2;
    cells_[2 * node] = {range.first, half};
    cells_[2 * node + 1] = {range.first + half, range.count - half};

    const double median = median_of(points_, range, axis, low[axis], high[axis]);
    // Points below the median move to the front, then those equal to it until the first half is full. Every
    // point is swapped, since a branch would be mispredicted for half of them.
    Count front = range.first;
    const auto swap_to_front = [&](Count i) {
        for (int c = 0; c < d; ++c) std::swap(points_[i][c], points_[front][c]);
        std::swap(origins_[i], origins_[front]);
    };
    for (Count i = front; i < range.end(); ++i) {
        const bool below = points_[i][axis] < median;
        swap_to_front(i);
        front += below ? 1 : 0;
    }
    for (Count i = front; i < range.end() && front < range.first + half; ++i) {
        if (points_[i][axis] != median) continue;
        swap_to_front(i);
        ++front;
    }
}

}  // namespace driftback
