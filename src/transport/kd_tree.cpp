#include "transport/kd_tree.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/backend.hpp"

namespace driftback {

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

    std::vector<double> keys(range.count);
    for (Count i = 0; i < range.count; ++i) keys[i] = points_[range.first + i][axis];
    std::nth_element(keys.begin(), keys.begin() + half, keys.end());
    const double median = keys[half];
    // Points below the median move to the front, then those equal to it until the first half is full.
    Count front = range.first;
    for (const bool ties : {false, true}) {
        for (Count i = front; i < range.end() && front < range.first + half; ++i) {
            if (ties ? points_[i][axis] != median : points_[i][axis] >= median) continue;
            for (int c = 0; c < d; ++c) std::swap(points_[i][c], points_[front][c]);
            std::swap(origins_[i], origins_[front++]);
        }
    }
}

void KdTree::nearest(const double* x, Shortlist& list) const {
    search(
        list, [&](Count node) { return squared_distance_to_box(x, node); },
        [&](IdRange cell) {
            for (Count i = cell.first; i < cell.end(); ++i)
                list.offer(squared_distance(x, points_[i], points_.dimension), i);
        });
}

}  // namespace driftback
