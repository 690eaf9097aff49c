#include "measure/kl.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "core/backend.hpp"
#include "core/interrupt.hpp"
#include "core/streams.hpp"
#include "measure/algebra.hpp"
#include "measure/moments.hpp"
#include "model/draw.hpp"
#include "transport/kd_tree.hpp"

namespace driftback {
namespace {

constexpr int neighbour = 5;
constexpr int batches = 16;
constexpr Count fewest_points = 1024;
/// By dimension, from 1: searches slow down quickly as it grows.
constexpr std::array<Count, 6> most_points = {1 << 21, 1 << 21, 1 << 20, 1 << 18, 1 << 17, 1 << 16};

/// (d/n) Σ log(ν/ρ) + log(m/(n − 1)), where ρ and ν are the distances from a point of p to its k-th neighbour
/// in p and in q (Wang, Kulkarni and Verdú 2009). Not finite if points repeat.
double neighbour_kl(const Communicator& comm, const KdTree& p, const KdTree& q) {
    const Count n = p.points().size();
    constexpr Count chunk = 4096;
    std::vector<double> sums(ceil_div(n, chunk));
    const IdRange mine = even_part(static_cast<Count>(sums.size()), comm.rank(), comm.size());
    const auto add_chunk = [&](Count k) {
        check_stop();
        const IdRange ids = IdRange{(mine.first + k) * chunk, chunk}.overlap({0, n});
        std::array<Shortlist::Entry, neighbour + 1> entries{};
        double sum = 0;
        for (Count i = ids.first; i < ids.end(); ++i) {
            Shortlist in_p(entries);  // the first is the point itself
            p.nearest(p.points()[i], in_p);
            const double rho_squared = in_p.cutoff();
            Shortlist in_q({entries.data(), neighbour});
            q.nearest(p.points()[i], in_q);
            sum += std::log(in_q.cutoff() / rho_squared) / 2;
        }
        sums[mine.first + k] = sum;
    };
    comm.together([&] { for_each_threaded("neighbours", mine.count, add_chunk); });
    comm.reduce(std::span(sums), MPI_SUM);  // exact: all terms but one are zero
    const auto count = static_cast<double>(n);
    return p.points().dimension * std::accumulate(sums.begin(), sums.end(), 0.0) / count +
           std::log(static_cast<double>(q.points().size()) / (count - 1));
}

std::vector<double> both_ways(const Communicator& comm, Points p, Points q) {
    const KdTree p_tree(std::move(p), 16);
    const KdTree q_tree(std::move(q), 16);
    return {neighbour_kl(comm, p_tree, q_tree), neighbour_kl(comm, q_tree, p_tree)};
}

/// Spreads each float32 over the interval that rounds to it, so that a dense sample has no ties.
void dither(Points& points, std::uint64_t seed) {
    for (Count i = 0; i < points.size(); ++i) {
        for (int c = 0; c < points.dimension; ++c) {
            if (points[i][c] == 0) continue;
            points[i][c] +=
                std::ldexp(uniform({seed, Purpose::dither}, i, c) - 0.5, std::ilogb(points[i][c]) - 23);
        }
    }
}

/// KL does not change under a linear map, and neighbours are most telling when the data are round.
Points whitening(const Mixture& law) {
    Points covariance = moments_of(law).covariance;
    const int d = covariance.dimension;
    std::vector<double> deviations(d);
    for (int c = 0; c < d; ++c) deviations[c] = std::sqrt(covariance[c][c]);
    for (int i = 0; i < d; ++i) {
        for (int j = 0; j < d; ++j) covariance[i][j] /= deviations[i] * deviations[j];
    }
    Spectrum spectrum = spectrum_of(covariance);
    for (int j = 0; j < d; ++j) {
        const double deviation = std::sqrt(std::max(spectrum.values[j], 1e-15));
        for (int c = 0; c < d; ++c) spectrum.axes[j][c] /= deviation * deviations[c];
    }
    return spectrum.axes;
}

/// The bias shrinks slowly with n, so the change from n/16 points to n is the evidence for what is left of
/// it.
Estimate judge(double whole, const std::vector<double>& parts, Count points) {
    const Estimate coarse = mean_of(parts);
    if (!std::isfinite(whole) || !std::isfinite(coarse.error)) {
        return Estimate::withheld("the ensemble has repeated points, so it has no density");
    }
    const double drift = std::abs(whole - coarse.value);
    if (drift <= 3 * std::numbers::sqrt2 * coarse.error && drift < 1) return {whole, coarse.error, {}};
    if (drift <= std::min(0.05 * whole, 0.1)) return {whole, std::hypot(coarse.error, 2 * drift), {}};
    return Estimate::withheld(
        fmt::format("the estimate has not settled: {:.4g} from {} points, {:.4g} from {}", coarse.value,
                    points / batches, whole, points));
}

Divergences against_reference(const Comparison& comparison, Points q) {
    const Communicator& comm = comparison.comm;
    const Count points = q.size();
    const Points map = whitening(comparison.reference);
    q = scalar_products(q, map);
    Points p = scalar_products(
        draw(comparison.reference, {comparison.seed, Purpose::measure_data}, {0, points}), map);

    Points parts(batches, 2);
    for (int first = 0; first < batches; first += comm.size()) {
        comm.together([&] {
            const int b = first + comm.rank();
            if (b >= batches) return;
            const IdRange ids = even_part(points, b, batches);
            std::ranges::copy(both_ways(Communicator::self(), p.slice(ids), q.slice(ids)), parts[b]);
        });
        comparison.progress(0.45 * std::min(first + comm.size(), batches) / batches);
    }
    comm.reduce(std::span(parts.values), MPI_SUM);
    const std::vector<double> whole = both_ways(comm, std::move(p), std::move(q));
    return {judge(whole[0], column_of(parts, 0), points), judge(whole[1], column_of(parts, 1), points),
            points};
}

Divergences withheld(const std::string& reason) {
    return {Estimate::withheld(reason), Estimate::withheld(reason)};
}

}  // namespace

Divergences kl_divergences(const Comparison& comparison) {
    const int d = comparison.dimension();
    if (comparison.reference.is_discrete()) {
        return withheld("the data are a finite set of points, with no density");
    }
    if (!comparison.reference.has_density()) {
        return withheld(
            "the data have no density: they do not vary in some direction, as with a constant column");
    }
    if (d > std::ssize(most_points)) {
        return withheld(fmt::format("in {} dimensions the bias of nearest neighbours would swamp it", d));
    }
    if (comparison.particles() < fewest_points) {
        return withheld(fmt::format("it takes at least {} particles", fewest_points));
    }

    const Count points = std::min(comparison.particles(), most_points[d - 1]);
    Points q = comparison.gather({0, points});
    if (comparison.position.type() == Scalar::float32) dither(q, comparison.seed);
    Divergences kl = against_reference(comparison, std::move(q));
    if (comparison.held_out()) {
        const Divergences floor = against_reference(
            comparison, draw(comparison.law, {comparison.seed, Purpose::measure_floor}, {0, points}));
        kl.floor_pq = floor.pq;
        kl.floor_qp = floor.qp;
    }
    return kl;
}

}  // namespace driftback
