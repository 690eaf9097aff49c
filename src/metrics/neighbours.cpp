#include "metrics/neighbours.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <numeric>
#include <utility>

#include "core/backend.hpp"
#include "core/interrupt.hpp"
#include "core/streams.hpp"
#include "measure/algebra.hpp"
#include "measure/moments.hpp"
#include "metrics/nearest.hpp"
#include "metrics/reference.hpp"
#include "metrics/sorting.hpp"
#include "model/density.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

constexpr int neighbour = 5;
constexpr Count fewest_points = 1024;

/// From each of some points to its k-th neighbour among others.
struct Reach {
    /// The mean log of that distance. It is NaN if over 1% of the points coincide with a neighbour, or any
    /// with k of them.
    double mean_log;
    /// The variance of d times that mean, if the points share few neighbours.
    double variance = 0;
};

/// `uses` counts the lists that each neighbour is on. Up to 2/m of the result is there even if p = q.
double shared_variance(const std::vector<Count>& uses, Count queries) {
    double sum = 0;
    for (const Count count : uses)
        sum += std::pow(static_cast<double>(count) / static_cast<double>(queries * neighbour), 2);
    return std::max(0.0, sum - 2 / static_cast<double>(uses.size()));
}

/// A point is not its own neighbour.
Reach reach_of(const Communicator& comm, const KdTree& queries, const KdTree& tree) {
    const Count n = queries.points().size();
    const int own = &queries == &tree ? 1 : 0;
    const int k = neighbour + own;
    const Count leaves = std::min<Count>(queries.first_leaf(), 128);  // in a chunk
    Points sums(queries.first_leaf() / leaves, 2);
    std::vector<Count> uses(own == 1 ? 0 : tree.points().size());
    std::mutex counting;
    const IdRange mine = even_part(sums.size(), comm.rank(), comm.size());
    const auto add_chunk = [&](Count c) {
        check_stop();
        std::array<double, 2> sum{};
        std::vector<Count> used;
        visit_nearest(tree, queries, {(mine.first + c) * leaves, leaves}, k,
                      [&](Count, const Neighbour* near) {
                          sum[0] += std::log(near[k - 1].square) / 2;
                          sum[1] += near[own].square == 0 ? 1 : 0;
                          for (int j = 0; j < k && own == 0; ++j) used.push_back(near[j].index);
                      });
        std::ranges::copy(sum, sums[mine.first + c]);
        const std::scoped_lock lock(counting);
        for (const Count index : used) ++uses[index];
    };
    comm.together([&] { for_each_threaded("neighbours", mine.count, add_chunk); });
    comm.reduce(std::span(sums.values), MPI_SUM);  // exact: all terms but one are zero
    comm.reduce(std::span(uses), MPI_SUM);
    const auto mean = [&](int column) {
        const std::vector<double> parts = sums.columns(column, 1);
        return std::accumulate(parts.begin(), parts.end(), 0.0) / static_cast<double>(n);
    };
    return {mean(1) > 0.01 || !std::isfinite(mean(0)) ? NAN : mean(0),
            own == 1 ? 0 : shared_variance(uses, n)};
}

/// The same on a line, between sorted samples: the neighbours are a window that slides along.
Reach reach_of(const Communicator&, const std::vector<double>& queries, const std::vector<double>& line) {
    const int own = &queries == &line ? 1 : 0;
    const double* window = line.data();
    const double* last = line.data() + line.size() - neighbour - own;
    std::vector<Count> uses(line.size());
    double sum = 0;
    double coincident = 0;
    for (const double x : queries) {
        while (window < last && x - window[0] >= window[neighbour + own] - x) ++window;
        sum += std::log(std::max(x - window[0], window[neighbour + own - 1] - x));
        coincident += std::count(window, window + neighbour + own, x) > own ? 1 : 0;
        for (int k = 0; k < neighbour; ++k) ++uses[window - line.data() + k];
    }
    const auto n = static_cast<double>(queries.size());
    return {coincident > 0.01 * n || !std::isfinite(sum) ? NAN : sum / n,
            own == 1 ? 0 : shared_variance(uses, std::ssize(queries))};
}

struct Ways {
    std::array<Estimate, 2> kl;
    double radius = 0;  // the geometric mean of ρ
};

/// KL(p‖q) is d ⟨log ν/ρ⟩ + log(m/(n − 1)), where ρ and ν are the distances from a point of p to its k-th
/// neighbour in p and in q (Wang, Kulkarni and Verdú 2009). If log p is known, KL(q‖p) = −H(q) − E_q log p
/// needs only the entropy of q. The same estimate for the sample of p should be 0, and is taken off, which
/// cancels most of the bias. The errors are only those of shared neighbours.
Ways both_ways(const Communicator& comm, Points p_points, Points q_points, std::optional<double> log_ratio) {
    const double d = p_points.dimension;
    const auto from = [&](const auto& p, const auto& q, double n, double m) {
        const double within_p = reach_of(comm, p, p).mean_log;
        const double within_q = reach_of(comm, q, q).mean_log;
        std::array<Estimate, 2> both;
        const Reach to_q = reach_of(comm, p, q);
        const Reach to_p = log_ratio ? Reach{within_p} : reach_of(comm, q, p);
        both[0] = {d * (to_q.mean_log - within_p) + std::log(m / (n - 1)), std::sqrt(to_q.variance), {}};
        both[1] = {d * (to_p.mean_log - within_q) + log_ratio.value_or(std::log(n / (m - 1))),
                   std::sqrt(to_p.variance),
                   {}};
        if (std::isnan(within_p + within_q)) both[0].value = both[1].value = NAN;
        return Ways{both, std::exp(within_p)};
    };
    const auto n = static_cast<double>(p_points.size());
    const auto m = static_cast<double>(q_points.size());
    std::array<std::optional<KdTree>, 2> trees;
    for_each_threaded("order", 2, [&](Count side) {
        Points& points = side == 0 ? p_points : q_points;
        if (d == 1) return sort_numbers(points.values);
        trees[side].emplace(std::move(points), 16);
    });
    return d > 1 ? from(*trees[0], *trees[1], n, m) : from(p_points.values, q_points.values, n, m);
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

/// The estimator's bias between Gaussians with the moments of p and q, where KL is known. p is white. The
/// bias vanishes with KL, so there is none to find if that is below `error`.
std::array<double, 2> gaussian_bias(const Communicator& comm, const Moments& p, const Moments& q, Sizes sizes,
                                    bool known, double error) {
    const int d = p.covariance.dimension;
    const Spectrum spectrum = spectrum_of(q.covariance);
    const Mixture white = centred_gaussian(d);
    Mixture twin = white;
    twin.variances.values = spectrum.values;
    std::array<double, 2> exact{};
    for (int j = 0; j < d; ++j) {
        for (int c = 0; c < d; ++c) twin.means[0][j] += spectrum.axes[j][c] * (q.mean[c] - p.mean[c]);
        const double shift = std::pow(twin.means[0][j], 2);
        const double variance = spectrum.values[j];
        exact[0] += ((1 + shift) / variance - 1 + std::log(variance)) / 2;
        exact[1] += (variance + shift - 1 - std::log(variance)) / 2;
    }
    if (std::max(exact[0], exact[1]) < error) return {};

    // Smaller samples have more bias, so they err on the safe side.
    const Count thinning = ceil_div(sizes.p + sizes.q, 1 << 18);
    const Count n = std::max(fewest_points, sizes.p / thinning);
    const Count m = std::max(fewest_points, sizes.q / thinning);
    const Count repeats = std::clamp<Count>((d <= 3 ? 1 << 17 : 1 << 15) / (n + m), 1, 16);
    const Density density(white);
    const auto mean_log = [&](const Points& x) { return mean_of(density.logarithm(x)).value; };
    std::array<double, 2> bias{};
    for (Count k = 0; k < repeats; ++k) {
        Points x = draw(white, {0, Purpose::gaussian_twin}, {k * (n + m), n});
        Points y = draw(twin, {0, Purpose::gaussian_twin}, {k * (n + m) + n, m});
        const auto log_ratio = known ? std::optional(mean_log(x) - mean_log(y)) : std::nullopt;
        const std::array<Estimate, 2> found = both_ways(comm, std::move(x), std::move(y), log_ratio).kl;
        for (const int way : {0, 1})
            bias[way] += (found[way].value - exact[way]) / static_cast<double>(repeats);
    }
    return bias;
}

/// There are two signs of bias: that between Gaussians, and the change from n/16 points to n.
Estimate judge(const Estimate& whole, const std::vector<double>& parts, double twin_bias, Count points) {
    const Estimate coarse = mean_of(parts);
    if (!std::isfinite(whole.value) || !std::isfinite(coarse.error))
        return Estimate::withheld("there are repeated points, so there is no density");
    const double error = std::hypot(coarse.error, whole.error);
    const auto small = [&](double bias) {
        return bias < 1 && (bias <= 4 * error || bias <= std::min(0.05 * whole.value, 0.1));
    };
    const double drift = std::abs(whole.value - coarse.value);
    const char* const advice =
        "It needs more points, or one side has mass where the other has little or none";
    if (!small(drift)) {
        return Estimate::withheld(
            fmt::format("the estimate has not settled: {:.4g} from {} points, {:.4g} from {}. {}",
                        coarse.value, points / kl_batches, whole.value, points, advice));
    }
    if (!small(std::abs(twin_bias))) {
        return Estimate::withheld(
            fmt::format("the estimate has not settled: it is {:.4g}, but between Gaussians with these "
                        "moments it is off by {:.2g}. {}",
                        whole.value, twin_bias, advice));
    }
    const double clear = std::sqrt(std::max(0.0, drift * drift - 4 * error * error));
    return {whole.value, std::hypot(error, std::max(clear, std::abs(twin_bias))), {}};
}

/// A ball of neighbours blurs what is finer than itself, whatever the moments say. At a radius of one
/// standard deviation that loses about a third of KL. It can also hide all of one direction, if the other is
/// large.
void allow_for_smoothing(const Ways& whole, std::array<Estimate, 2>& judged) {
    const double larger = std::max({0.0, whole.kl[0].value, whole.kl[1].value});
    for (Estimate& estimate : judged) {
        if (!estimate.exists()) continue;
        if (estimate.value < 2 * estimate.error && larger > 0.1 + 3 * estimate.error) {
            estimate =
                Estimate::withheld(fmt::format("the estimate has not settled: it is {:.2g}, but {:.2g} in "
                                               "the other direction. It needs more points",
                                               estimate.value, larger));
        } else {
            estimate.error =
                std::hypot(estimate.error, 0.3 * std::min(1.0, whole.radius * whole.radius) * larger);
        }
    }
}

}  // namespace

Count most_neighbour_points(int dimension) {
    // Searches slow down quickly as the dimension grows.
    constexpr std::array<Count, 6> most = {1 << 21, 1 << 21, 1 << 20, 1 << 18, 1 << 17, 1 << 16};
    return dimension > std::ssize(most) ? 0 : most[dimension - 1];
}

std::string why_no_neighbours(int dimension, Count points) {
    if (most_neighbour_points(dimension) == 0)
        return fmt::format("in {} dimensions the bias of nearest neighbours would swamp it", dimension);
    return points < fewest_points ? fmt::format("it takes at least {} points", fewest_points) : "";
}

Divergences neighbour_divergences(const Communicator& comm, Points p, Points q,
                                  const std::optional<KnownDensity>& known,
                                  const std::function<void(double)>& progress,
                                  std::array<double, 2> errors_of_data) {
    const Count points = std::min(p.size(), q.size());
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
    const IdRange mine = even_part(kl_batches, comm.rank(), comm.size());
    comm.together([&] {
        for (Count b = mine.first; b < mine.end(); ++b) {
            const IdRange ids = even_part(p.size(), b, kl_batches);
            const auto [pq, qp] = both_ways(Communicator::self(), p.slice(ids),
                                            q.slice(even_part(q.size(), b, kl_batches)), log_ratio(ids))
                                      .kl;
            std::ranges::copy(std::array{pq.value, qp.value}, parts[b]);
        }
    });
    comm.reduce(std::span(parts.values), MPI_SUM);
    progress(0.4);
    const std::array<double, 2> bias =
        gaussian_bias(comm, moments_of(p), moments_of(q), {p.size(), q.size()}, known.has_value(),
                      std::min(mean_of(parts.columns(0, 1)).error, mean_of(parts.columns(1, 1)).error));
    progress(0.5);
    Ways whole = both_ways(comm, std::move(p), std::move(q), log_ratio({0, points}));
    std::array<Estimate, 2> judged;
    for (const int way : {0, 1}) {
        whole.kl[way].error = std::hypot(whole.kl[way].error, errors_of_data[way]);
        judged[way] = judge(whole.kl[way], parts.columns(way, 1), bias[way], points);
    }
    allow_for_smoothing(whole, judged);
    return {judged[0], judged[1], points};
}

std::array<double, 2> plain_divergences(const Communicator& comm, const Points& p, const Points& q) {
    const std::optional<Points> map = whitening(p);
    if (!map) return {NAN, NAN};
    const auto [pq, qp] = both_ways(comm, scalar_products(p, *map), scalar_products(q, *map), {}).kl;
    return {pq.value, qp.value};
}

}  // namespace driftback
