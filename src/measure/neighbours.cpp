#include "measure/neighbours.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/backend.hpp"
#include "core/interrupt.hpp"
#include "core/streams.hpp"
#include "measure/algebra.hpp"
#include "measure/moments.hpp"
#include "transport/kd_tree.hpp"

namespace driftback {
namespace {

constexpr int neighbour = 5;
constexpr int kl_batches = 16;
constexpr Count fewest_points = 1024;

/// The mean log of the distance from each query to its k-th neighbour in the tree, not counting itself. It is
/// NaN if over 1% of the queries coincide with a neighbour, or any with k of them.
double mean_log_distance(const Communicator& comm, const KdTree& queries, const KdTree& tree) {
    const Count n = queries.points().size();
    const int own = &queries == &tree ? 1 : 0;
    constexpr Count chunk = 4096;
    Points sums(ceil_div(n, chunk), 2);
    const IdRange mine = even_part(sums.size(), comm.rank(), comm.size());
    const auto add_chunk = [&](Count k) {
        check_stop();
        const IdRange ids = IdRange{(mine.first + k) * chunk, chunk}.overlap({0, n});
        std::array<Shortlist::Entry, neighbour + 1> entries{};
        std::array<double, 2> sum{};
        for (Count i = ids.first; i < ids.end(); ++i) {
            Shortlist list({entries.data(), static_cast<std::size_t>(neighbour + own)});
            tree.nearest(queries.points()[i], list);
            sum = {sum[0] + std::log(list.cutoff()) / 2, sum[1] + (entries[own].value == 0 ? 1 : 0)};
        }
        std::ranges::copy(sum, sums[mine.first + k]);
    };
    comm.together([&] { for_each_threaded("neighbours", mine.count, add_chunk); });
    comm.reduce(std::span(sums.values), MPI_SUM);  // exact: all terms but one are zero
    const auto mean = [&](int column) {
        const std::vector<double> parts = sums.columns(column, 1);
        return std::accumulate(parts.begin(), parts.end(), 0.0) / static_cast<double>(n);
    };
    return mean(1) > 0.01 || !std::isfinite(mean(0)) ? NAN : mean(0);
}

/// The same on a line, between sorted samples: the neighbours are a window that slides along.
double mean_log_distance(const Communicator&, const std::vector<double>& queries,
                         const std::vector<double>& line) {
    const int own = &queries == &line ? 1 : 0;
    const double* window = line.data();
    const double* last = line.data() + line.size() - neighbour - own;
    double sum = 0;
    double coincident = 0;
    for (const double x : queries) {
        while (window < last && x - window[0] >= window[neighbour + own] - x) ++window;
        sum += std::log(std::max(x - window[0], window[neighbour + own - 1] - x));
        coincident += std::count(window, window + neighbour + own, x) > own ? 1 : 0;
    }
    const auto n = static_cast<double>(queries.size());
    return coincident > 0.01 * n || !std::isfinite(sum) ? NAN : sum / n;
}

/// KL(p‖q) is d ⟨log ν/ρ⟩ + log(m/(n − 1)), where ρ and ν are the distances from a point of p to its k-th
/// neighbour in p and in q (Wang, Kulkarni and Verdú 2009). If log p is known, KL(q‖p) = −H(q) − E_q log p
/// needs only the entropy of q. The same estimate for the sample of p should be 0, and is taken off, which
/// cancels most of the bias.
std::array<double, 2> both_ways(const Communicator& comm, Points p_points, Points q_points,
                                std::optional<double> log_ratio) {
    const double d = p_points.dimension;
    const auto n = static_cast<double>(p_points.size());
    const auto m = static_cast<double>(q_points.size());
    const auto from = [&](const auto& p, const auto& q) -> std::array<double, 2> {
        const double within_p = mean_log_distance(comm, p, p);
        const double within_q = mean_log_distance(comm, q, q);
        if (std::isnan(within_p + within_q)) return {NAN, NAN};
        return {d * (mean_log_distance(comm, p, q) - within_p) + std::log(m / (n - 1)),
                log_ratio ? d * (within_p - within_q) + *log_ratio
                          : d * (mean_log_distance(comm, q, p) - within_q) + std::log(n / (m - 1))};
    };
    if (d > 1) return from(KdTree(std::move(p_points), 16), KdTree(std::move(q_points), 16));
    for_each_threaded("sort", 2,
                      [&](Count side) { std::ranges::sort(side == 0 ? p_points.values : q_points.values); });
    return from(p_points.values, q_points.values);
}

/// KL does not change under a linear map, and neighbours are most telling when p is round. There is none if p
/// is flat.
std::optional<Points> whitening(const Points& p) {
    Points covariance = moments_of(p).covariance;
    const int d = covariance.dimension;
    std::vector<double> deviations(d);
    for (int c = 0; c < d; ++c) deviations[c] = std::sqrt(covariance[c][c]);
    if (!std::ranges::all_of(deviations, [](double s) { return std::isnormal(s); })) return std::nullopt;
    for (int i = 0; i < d; ++i) {
        for (int j = 0; j < d; ++j) covariance[i][j] /= deviations[i] * deviations[j];
    }
    Spectrum spectrum = spectrum_of(covariance);
    if (spectrum.values[0] < 1e-13) return std::nullopt;
    for (int j = 0; j < d; ++j) {
        for (int c = 0; c < d; ++c) spectrum.axes[j][c] /= std::sqrt(spectrum.values[j]) * deviations[c];
    }
    return spectrum.axes;
}

/// The bias shrinks slowly with n, so the change from n/16 points to n is the evidence for what is left of
/// it.
Estimate judge(double whole, const std::vector<double>& parts, Count points) {
    const Estimate coarse = mean_of(parts);
    if (!std::isfinite(whole) || !std::isfinite(coarse.error))
        return Estimate::withheld("there are repeated points, so there is no density");
    const double drift = std::abs(whole - coarse.value);
    const double clear = std::sqrt(std::max(0.0, drift * drift - 4 * coarse.error * coarse.error));
    if (drift < 1 && (drift <= 4 * coarse.error || drift <= std::min(0.05 * whole, 0.1)))
        return {whole, std::hypot(coarse.error, clear), {}};
    return Estimate::withheld(
        fmt::format("the estimate has not settled: {:.4g} from {} points, {:.4g} from {}. It needs more "
                    "points, or one side has mass where the other has little or none",
                    coarse.value, points / kl_batches, whole, points));
}

}  // namespace

Count most_neighbour_points(int dimension) {
    // Searches slow down quickly as the dimension grows.
    constexpr std::array<Count, 6> most = {1 << 21, 1 << 21, 1 << 20, 1 << 18, 1 << 17, 1 << 16};
    return dimension > std::ssize(most) ? 0 : most[dimension - 1];
}

Divergences neighbour_divergences(const Communicator& comm, Points p, Points q,
                                  const std::optional<KnownDensity>& known,
                                  const std::function<void(double)>& progress) {
    if (most_neighbour_points(p.dimension) == 0) {
        return Divergences::withheld(
            fmt::format("in {} dimensions the bias of nearest neighbours would swamp it", p.dimension));
    }
    const Count points = std::min(p.size(), q.size());
    if (points < fewest_points)
        return Divergences::withheld(fmt::format("it takes at least {} points", fewest_points));
    const std::optional<Points> map = whitening(p);
    if (!map || !whitening(q))
        return Divergences::withheld(
            "one side has no density: it does not vary in some direction, as with a constant column");
    p = scalar_products(p, *map);
    q = scalar_products(q, *map);
    const auto log_ratio = [&](IdRange ids) -> std::optional<double> {
        if (!known) return std::nullopt;
        double sum = 0;
        for (Count i = ids.first; i < ids.end(); ++i) sum += known->at_p[i] - known->at_q[i];
        return sum / static_cast<double>(ids.count);
    };

    Points parts(kl_batches, 2);
    for (int first = 0; first < kl_batches; first += comm.size()) {
        comm.together([&] {
            const int b = first + comm.rank();
            if (b >= kl_batches) return;
            const IdRange ids = even_part(p.size(), b, kl_batches);
            std::ranges::copy(both_ways(Communicator::self(), p.slice(ids),
                                        q.slice(even_part(q.size(), b, kl_batches)), log_ratio(ids)),
                              parts[b]);
        });
        progress(0.45 * std::min(first + comm.size(), kl_batches) / kl_batches);
    }
    comm.reduce(std::span(parts.values), MPI_SUM);
    const std::array<double, 2> whole = both_ways(comm, std::move(p), std::move(q), log_ratio({0, points}));
    return {judge(whole[0], parts.columns(0, 1), points), judge(whole[1], parts.columns(1, 1), points),
            points};
}

void dither(Points& points, std::uint64_t seed) {
    for (Count i = 0; i < points.size(); ++i) {
        for (int c = 0; c < points.dimension; ++c) {
            if (points[i][c] == 0) continue;
            points[i][c] +=
                std::ldexp(uniform({seed, Purpose::dither}, i, c) - 0.5, std::ilogb(points[i][c]) - 23);
        }
    }
}

}  // namespace driftback
