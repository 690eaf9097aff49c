#include "transport/detail/pricing.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "core/backend.hpp"

namespace driftback::detail {
namespace {

constexpr int run = 32;  // targets that are priced side by side

/// In each node g(y) ≤ offset + slope · (y − corner), where the corner is the box's lower one. Potentials are
/// smooth, so this prunes far more than their maximum does.
class AffineBounds {
public:
    AffineBounds(const KdTree& tree, const std::vector<double>& g)
        : tree_(tree),
          slopes_(tree.nodes(), tree.points().dimension),
          offsets_(tree.nodes()),
          maxima_(tree.nodes()) {
        for_each_threaded("affine bounds", tree.nodes() - 1, [&](Count i) { fit(i + 1, g); });
    }

    /// The least |x − y|² − g(y) that the node's box allows.
    double squared_cost(const double* x, Count node) const {
        double sum = -offsets_[node];
        for (int c = 0; c < slopes_.dimension; ++c) {
            const double slope = slopes_[node][c];
            const double y = std::clamp(x[c] + slope / 2, tree_.lower(node)[c], tree_.upper(node)[c]);
            sum += (x[c] - y) * (x[c] - y) - slope * (y - tree_.lower(node)[c]);
        }
        return sum;
    }

    /// The same for |x − y|, which is at least u · (y − x) for the unit vector u towards the box's centre.
    double linear_cost(const double* x, Count node) const {
        const double* low = tree_.lower(node);
        const double* high = tree_.upper(node);
        const double plain = std::sqrt(tree_.squared_distance_to_box(x, node)) - maxima_[node];
        double square = 0;
        for (int c = 0; c < slopes_.dimension; ++c)
            square += ((low[c] + high[c]) / 2 - x[c]) * ((low[c] + high[c]) / 2 - x[c]);
        if (square == 0) return plain;
        const double inverse = 1 / std::sqrt(square);
        double sum = -offsets_[node];
        for (int c = 0; c < slopes_.dimension; ++c) {
            const double u = ((low[c] + high[c]) / 2 - x[c]) * inverse;
            sum += u * (low[c] - x[c]) + std::min(0.0, (u - slopes_[node][c]) * (high[c] - low[c]));
        }
        return std::max(plain, sum);
    }

private:
    /// Any slope gives a valid bound. A few rounds of least squares along each axis give a good one.
    void fit(Count node, const std::vector<double>& g) {
        const IdRange cell = tree_.cell(node);
        std::vector<double> rest(g.begin() + cell.first, g.begin() + cell.end());
        maxima_[node] = *std::ranges::max_element(rest);
        const auto count = static_cast<double>(cell.count);
        for (int round = 0; round < 3; ++round) {
            for (int c = 0; c < slopes_.dimension; ++c) {
                const auto y = [&](Count i) {
                    return tree_.points()[cell.first + i][c] - tree_.lower(node)[c];
                };
                double mean = 0;
                for (Count i = 0; i < cell.count; ++i) mean += y(i) / count;
                double spread = 0;
                double trend = 0;
                for (Count i = 0; i < cell.count; ++i) {
                    spread += (y(i) - mean) * (y(i) - mean);
                    trend += (y(i) - mean) * (rest[i] - rest[0]);
                }
                if (spread == 0) continue;
                slopes_[node][c] += trend / spread;
                for (Count i = 0; i < cell.count; ++i) rest[i] -= trend / spread * y(i);
            }
        }
        offsets_[node] = *std::ranges::max_element(rest);
    }

    const KdTree& tree_;
    Points slopes_;
    std::vector<double> offsets_;
    std::vector<double> maxima_;
};

}  // namespace

std::vector<double> Prices::c_transform() const {
    std::vector<double> f(entries.size() / kept);
    for (std::size_t i = 0; i < f.size(); ++i) f[i] = entries[i * kept].value;
    return f;
}

Pricer::Pricer(const Points& targets, Cost cost)
    : tree_(targets, targets.dimension <= 3 ? 2 * run : 8 * run),
      coordinates_(targets.dimension, static_cast<int>(targets.size()) + run),
      cost_(cost) {
    for (Count i = 0; i < targets.size(); ++i) {
        for (int c = 0; c < targets.dimension; ++c) coordinates_[c][i] = tree_.points()[i][c];
    }
}

void Pricer::offer_cell(const double* x, IdRange cell, const double* g, Shortlist& list) const {
    const int d = tree_.points().dimension;
    for (Count first = cell.first; first < cell.end(); first += run) {
        std::array<double, run> values{};
        for (int c = 0; c < d; ++c) {
            const double* y = coordinates_[c] + first;
#pragma omp simd
            for (int k = 0; k < run; ++k) values[k] += (x[c] - y[k]) * (x[c] - y[k]);
        }
        if (cost_ == Cost::distance) {
#pragma omp simd
            for (int k = 0; k < run; ++k) values[k] = std::sqrt(values[k]);
        }
        const double cutoff = list.cutoff();
        std::uint64_t below = 0;
#pragma omp simd reduction(| : below)
        for (int k = 0; k < run; ++k)
            below |= (values[k] - g[first + k] < cutoff ? std::uint64_t{1} : 0)
                     << static_cast<std::uint64_t>(k);
        for (; below != 0; below &= below - 1) {
            const int k = std::countr_zero(below);
            if (first + k < cell.end()) list.offer(values[k] - g[first + k], first + k);
        }
    }
}

Prices Pricer::price(const Communicator& comm, const Points& queries, const std::vector<double>& g) const {
    std::vector<double> sorted(g.size() + run);
    for (Count i = 0; i < tree_.points().size(); ++i) sorted[i] = g[tree_.origin(i)];
    const AffineBounds bounds(tree_, sorted);

    const IdRange mine = even_part(queries.size(), comm.rank(), comm.size());
    std::vector<Shortlist::Entry> entries(mine.count * Prices::kept);
    for_each_threaded("pricing", mine.count, [&](Count i) {
        const double* x = queries[mine.first + i];
        const auto best = std::span(entries).subspan(i * Prices::kept, Prices::kept);
        Shortlist list(best);
        tree_.search(
            list,
            [&](Count node) {
                return cost_ == Cost::distance ? bounds.linear_cost(x, node) : bounds.squared_cost(x, node);
            },
            [&](IdRange cell) { offer_cell(x, cell, sorted.data(), list); });
        for (Shortlist::Entry& entry : best) {
            if (entry.index >= 0) entry.index = tree_.origin(entry.index);
        }
    });
    return {comm.concatenate(entries)};
}

}  // namespace driftback::detail
