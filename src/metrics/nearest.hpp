#pragma once

#include <functional>

#include "transport/kd_tree.hpp"

namespace driftback {

/// A neighbour by its place in a tree. The square has 24 significant bits.
struct Neighbour {
    double square;
    Count index;
};

/// Takes a query's number in the input of its tree, and its neighbours with the nearest first.
using NeighbourVisit = std::function<void(Count, const Neighbour*)>;

/// Finds the `k` nearest points of `tree` for the queries in some leaves, which count from 0 to
/// `queries.first_leaf()` and do best with 16 points. `k` is 2, 5 or 6, and a place that the tree cannot fill
/// has an infinite square.
void visit_nearest(const KdTree& tree, const KdTree& queries, IdRange leaves, int k,
                   const NeighbourVisit& visit);

}  // namespace driftback
