#pragma once

#include <limits>
#include <span>
#include <vector>

#include "core/points.hpp"

namespace driftback {

/// The k least values offered so far, with the index of each, in rising order.
class Shortlist {
public:
    struct Entry {
        double value;
        Count index;  // −1 while the place is empty
    };

    explicit Shortlist(std::span<Entry> entries) : entries_(entries) {
        for (Entry& entry : entries_) entry = {std::numeric_limits<double>::infinity(), -1};
    }

    /// What a value must be below to get on the list.
    double cutoff() const { return entries_.back().value; }

    void offer(double value, Count index) {
        if (!(value < cutoff())) return;
        std::size_t place = entries_.size() - 1;
        for (; place > 0 && entries_[place - 1].value > value; --place) entries_[place] = entries_[place - 1];
        entries_[place] = {value, index};
    }

private:
    std::span<Entry> entries_;
};

/// A balanced tree that halves each cell across its widest side. It keeps the points in its own order, so
/// that a cell is a range of them. The root is node 1, and the children of node i are 2i and 2i + 1.
class KdTree {
public:
    KdTree(Points points, Count leaf_size);

    const Points& points() const { return points_; }
    /// Where points()[i] stood in the input.
    Count origin(Count i) const { return origins_[i]; }

    Count nodes() const { return 2 * first_leaf_; }
    Count first_leaf() const { return first_leaf_; }
    IdRange cell(Count node) const { return cells_[node]; }
    const double* lower(Count node) const { return boxes_[2 * node]; }
    const double* upper(Count node) const { return boxes_[2 * node + 1]; }

    double squared_distance_to_box(const double* x, Count node) const {
        double sum = 0;
        for (int c = 0; c < points_.dimension; ++c) {
            const double gap = x[c] - std::min(std::max(x[c], lower(node)[c]), upper(node)[c]);
            sum += gap * gap;
        }
        return sum;
    }

    /// Calls `offer(cell)` for the leaves that may hold a value below the list's cutoff. `bound(node)` must
    /// not exceed any value in the node.
    template <class Bound, class Offer>
    void search(const Shortlist& list, const Bound& bound, const Offer& offer, Count node = 1) const {
        if (node >= first_leaf_) return offer(cells_[node]);
        const double left = bound(2 * node);
        const double right = bound(2 * node + 1);
        const Count nearer = 2 * node + (right < left ? 1 : 0);
        if (std::min(left, right) < list.cutoff()) search(list, bound, offer, nearer);
        if (std::max(left, right) < list.cutoff()) search(list, bound, offer, nearer ^ 1);
    }

private:
    void split(Count node);

    Points points_;
    std::vector<Count> origins_;
    Count first_leaf_ = 1;
    std::vector<IdRange> cells_;
    Points boxes_;
};

}  // namespace driftback
