#include "metrics/binned_kl.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace driftback {
namespace {

constexpr double points_per_bin = 400;

/// The bin of each cell of each axis, at quantiles of its marginal.
std::vector<std::vector<int>> quantile_bins(const Grid& grid, const std::vector<double>& shares, int count) {
    std::vector<std::vector<int>> bins;
    for (int a = 0; a < grid.dimension(); ++a) {
        std::vector<double> marginal(grid.axes[a].cells);
        grid.for_cells({0, grid.cells()},
                       [&](Count k, const int* index) { marginal[index[a]] += shares[k]; });
        bins.emplace_back();
        double below = 0;
        for (const double share : marginal) {
            bins.back().push_back(std::min(count - 1, static_cast<int>((below + share / 2) * count)));
            below += share;
        }
    }
    return bins;
}

}  // namespace

Divergences binned_kl(const Grid& grid, const std::vector<double>& all_cells, const Points& sample) {
    const int d = grid.dimension();
    const auto n = static_cast<double>(sample.size());
    const int count = static_cast<int>(std::pow(n / points_per_bin, 1.0 / d));
    if (count < 2) return Divergences::withheld("there are too few particles");
    std::vector<double> shares = all_cells;
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    for (double& share : shares) share /= total;
    const std::vector<std::vector<int>> bins = quantile_bins(grid, shares, count);
    const auto bin_of = [&](const int* index) {
        int bin = 0;
        for (int a = 0; a < d; ++a) bin = bin * count + bins[a][index[a]];
        return bin;
    };

    std::vector<double> p(std::lround(std::pow(count, d)));
    std::vector<double> q(p.size());
    grid.for_cells({0, grid.cells()}, [&](Count k, const int* index) { p[bin_of(index)] += shares[k]; });
    for (Count i = 0; i < sample.size(); ++i) {
        int index[most_grid_dimensions] = {};
        for (int a = 0; a < d; ++a) index[a] = grid.axes[a].cell_of(sample[i][a]);
        q[bin_of(index)] += 1 / n;
    }
    // Bins that expect few points join the fullest.
    const std::size_t fullest = std::ranges::max_element(p) - p.begin();
    for (std::size_t b = 0; b < p.size(); ++b) {
        if (b == fullest || p[b] * n >= points_per_bin / 8) continue;
        p[fullest] += std::exchange(p[b], 0);
        q[fullest] += std::exchange(q[b], 0);
    }

    double freedom = -1;
    double pq = 0, qp = 0, pq_variance = -1, qp_square = 0;
    for (std::size_t b = 0; b < p.size(); ++b) {
        if (p[b] == 0) continue;
        const double log_ratio = q[b] > 0 ? std::log(q[b] / p[b]) : 0;
        ++freedom;
        pq -= q[b] > 0 ? p[b] * log_ratio : -INFINITY;
        pq_variance += p[b] * p[b] / q[b];
        qp += q[b] * log_ratio;
        qp_square += q[b] * log_ratio * log_ratio;
    }
    // If the two agree, 2 n KL is χ² with that many degrees of freedom.
    const auto corrected = [&](double value, double variance) {
        return Estimate{value - freedom / (2 * n),
                        std::sqrt(std::max(variance / n - freedom / (2 * n * n), freedom / (2 * n * n))),
                        {}};
    };
    return {std::isfinite(pq) ? corrected(pq, pq_variance)
                              : Estimate::withheld("no particle lies in a bin that has mass"),
            corrected(qp, qp_square - qp * qp), sample.size()};
}

}  // namespace driftback
