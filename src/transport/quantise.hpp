#pragma once

// Transport between clouds of any size, in up to three dimensions: both are lumped into the same cells, and
// the distance that this moves them is measured. Every function is collective, with the same bits on any
// layout.

#include <functional>

#include "transport/transport.hpp"

namespace driftback {

inline constexpr int most_lumped_dimensions = 3;

/// A cloud that is read a piece at a time. A rank reads only ids that it owns.
struct CloudSource {
    int dimension;
    Count size;
    bool independent;  // whether its rows are independent draws
    std::function<Cloud(IdRange)> read;
};

/// Cells from splitting, again and again, the one in which a sample has the largest sum of squares.
class Partition {
public:
    Partition(const Points& sample, Count most_cells);

    const Points& centres() const { return centres_; }
    double extent() const { return extent_; }
    /// The cell of each point.
    void locate(const Points& points, IdRange rows, int* cells) const;

private:
    struct Node {
        double cut;
        int axis;
        int below;  // the child above is the next node. A leaf's is itself, and its cut is infinite
    };

    std::vector<Node> nodes_;
    std::vector<int> cell_of_node_;
    Points centres_;
    double extent_ = 0;
};

/// From a few points of each cloud for every cell.
Partition partition_for(const Communicator& comm, const CloudSource& p, const CloudSource& q);

struct Lumped {
    Cloud cells;   // under the squared cost, at their centroids
    double error;  // W_r to the cloud is at most this
};

Lumped lump(const Communicator& comm, const Partition& partition, const CloudSource& cloud, Cost cost);

struct Bracket {
    double value;       // between the lumped clouds
    Certificate whole;  // for the clouds themselves
    double gap;         // of the lumped problem's own certificate
    double spread;      // the value's sampling error times √points, from the variance of the potentials
};

Bracket bracket_of(const Communicator& comm, const Lumped& p, const Lumped& q, Cost cost);

}  // namespace driftback
