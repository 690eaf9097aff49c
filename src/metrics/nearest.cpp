#include "metrics/nearest.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "core/lanes.hpp"

namespace driftback {
namespace {

// A point's index takes the last bits of its squared distance, so a list stays sorted by minima and maxima
// alone, in every lane at once.
constexpr std::uint64_t index_bits = (1 << 28) - 1;
constexpr double unfilled = std::numeric_limits<double>::max();

DRIFTBACK_INLINE Lanes with_index(const Lanes& squares, std::uint64_t index) {
    return ((squares.as<std::uint64_t>() & ~index_bits) | index).as<double>();
}

DRIFTBACK_INLINE Lanes smaller(const Lanes& a, const Lanes& b) {
    return where_greater(a, b, b, a);
}

/// Takes a lane of queries through the tree together.
template <int K>
class LaneSearch {
public:
    explicit LaneSearch(const KdTree& tree) : tree_(tree), d_(tree.points().dimension), x_(d_) {}

    void run(const Points& queries, IdRange rows, Neighbour* found) {
        x_.load(queries, rows);
        middle_ = rows.count / 2;
        best_.fill(unfilled);
        visit(1);
        for (int k = 0; k < K; ++k) {
            const LaneValues packed = values_of(best_[k]);
            const LaneValues squares = values_of(with_index(best_[k], 0));
            for (Count lane = 0; lane < rows.count; ++lane) {
                const auto index =
                    static_cast<Count>(std::bit_cast<std::uint64_t>(packed[lane]) & index_bits);
                found[lane * K + k] =
                    packed[lane] < unfilled ? Neighbour{squares[lane], index} : Neighbour{INFINITY, 0};
            }
        }
    }

private:
    Lanes squares_to_box(Count node) const {
        const double* lower = tree_.lower(node);
        const double* upper = tree_.upper(node);
        Lanes sums = 0.0;
        for (int c = 0; c < d_; ++c) {
            const Lanes gap = larger(larger(lower[c] - x_[c], x_[c] - upper[c]), Lanes(0.0));
            sums = fma(gap, gap, sums);
        }
        return with_index(sums, 0);
    }

    bool may_improve(const Lanes& squares) const {
        const auto most =
            fold(best_[K - 1] - squares, [](const auto& a, const auto& b) { return larger(a, b); });
        bool any = false;
        for (const double room : std::bit_cast<std::array<double, register_lanes<double>>>(most))
            any |= room > 0;
        return any;
    }

    void visit(Count node) {
        if (node >= tree_.first_leaf()) return offer(tree_.cell(node));
        const std::array squares = {squares_to_box(2 * node), squares_to_box(2 * node + 1)};
        const int nearer = values_of(squares[1])[middle_] < values_of(squares[0])[middle_] ? 1 : 0;
        for (const int side : {nearer, 1 - nearer}) {
            if (may_improve(squares[side])) visit(2 * node + side);
        }
    }

    void offer(IdRange cell) {
        std::array<Lanes, K> best = best_;
        x_.for_squared_distances(tree_.points(), cell, [&](Count i, const Lanes& squares) {
            Lanes value = with_index(smaller(squares, unfilled), i);
            DRIFTBACK_UNROLL
            for (int k = 0; k < K; ++k) {
                const Lanes held = best[k];
                best[k] = smaller(value, held);
                value = larger(value, held);
            }
        });
        best_ = best;
    }

    const KdTree& tree_;
    int d_;
    PointLanes x_;
    Count middle_ = 0;
    std::array<Lanes, K> best_{};
};

template <int K>
void search_leaves(const KdTree& tree, const KdTree& queries, IdRange leaves, const NeighbourVisit& visit) {
    LaneSearch<K> search(tree);
    std::array<Neighbour, std::size_t{point_lanes} * K> found{};
    for (Count leaf = leaves.first; leaf < leaves.end(); ++leaf) {
        for_pieces(queries.cell(queries.first_leaf() + leaf), point_lanes, [&](IdRange rows) {
            search.run(queries.points(), rows, found.data());
            for (Count i = 0; i < rows.count; ++i) visit(queries.origin(rows.first + i), &found[i * K]);
        });
    }
}

}  // namespace

void visit_nearest(const KdTree& tree, const KdTree& queries, IdRange leaves, int k,
                   const NeighbourVisit& visit) {
    (k == 2 ? search_leaves<2> : (k == 5 ? search_leaves<5> : search_leaves<6>))(tree, queries, leaves,
                                                                                 visit);
}

}  // namespace driftback
