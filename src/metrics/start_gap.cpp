#include "metrics/start_gap.hpp"

#include <algorithm>
#include <cmath>

#include "metrics/gelbrich.hpp"
#include "metrics/projections.hpp"
#include "model/draw.hpp"

namespace driftback {

namespace {

/// Each shape as a centred Gaussian, with the weight of the modes that have it.
std::vector<std::pair<double, Moments>> shapes_of(const Mixture& law) {
    const int d = law.dimension();
    std::vector<std::pair<double, Moments>> shapes;
    shapes.reserve(law.variances.size());
    for (Count k = 0; k < law.variances.size(); ++k) {
        Mixture one = law.mode(k);
        one.means = Points(1, d);
        shapes.emplace_back(law.variances.size() == 1 ? 1 : law.weights[k], moments_of(one));
    }
    return shapes;
}

}  // namespace

double coupled_w2(const Mixture& p, const Mixture& q) {
    double square = squared_distance(p.mean().data(), q.mean().data(), p.dimension());
    for (const Mixture* law : {&p, &q}) {
        const std::vector<double> mean = law->mean();
        for (Count k = 0; k < law->modes(); ++k)
            square += law->weights[k] * squared_distance(law->means[k], mean.data(), law->dimension());
    }
    const auto theirs = shapes_of(q);
    for (const auto& [weight, shape] : shapes_of(p)) {
        const Gelbrich from(shape);
        for (const auto& [other_weight, other] : theirs)
            square += weight * other_weight * std::pow(from(other), 2);
    }
    return std::sqrt(square);
}

std::optional<double> convex_kl(const Mixture& p, const Mixture& q) {
    if (q.modes() > 1 || !p.has_density() || !q.has_density()) return std::nullopt;
    const int d = p.dimension();
    const Moments own = moments_of(p);
    double twice = -d;
    for (int j = 0; j < d; ++j) {
        const auto axis = [&](int c) { return q.rotated() ? q.axes[j][c] : (c == j ? 1.0 : 0.0); };
        for (int a = 0; a < d; ++a) {
            for (int b = 0; b < d; ++b) {
                const double second =
                    own.covariance[a][b] + (own.mean[a] - q.means[0][a]) * (own.mean[b] - q.means[0][b]);
                twice += axis(a) * axis(b) * second / q.variances[0][j];
            }
        }
        for (Count k = 0; k < p.modes(); ++k)
            twice += p.weights[k] * std::log(q.variances[0][j] / p.variances[p.shape_of(k)][j]);
    }
    return std::max(twice / 2, 0.0);
}

StartGap start_gap(const Mixture& p_end, const Mixture& prior, std::uint64_t seed) {
    const int d = prior.dimension();
    const Moments prior_moments = moments_of(prior);
    const Moments end_moments = moments_of(p_end);
    double variance = 0;
    for (int c = 0; c < d; ++c) variance += prior_moments.covariance[c][c] / d;
    const double deviation = variance > 0 ? std::sqrt(variance) : 1;

    const Count n = std::min(8192, (1 << 21) / d);
    const Stream stream{seed, Purpose::start_check};
    const Points sample = draw(prior, stream, {0, n});
    const double floor = sliced_distance(sample, draw(prior, stream, {n, n}), seed, 0) / deviation;
    const double sliced = sliced_distance(sample, draw(p_end, stream, {2 * n, n}), seed, 0) / deviation;
    const double by_slices = sliced > 2 * floor ? std::sqrt(sliced * sliced - floor * floor) : 0;
    const double by_moments = Gelbrich(prior_moments)(end_moments) / deviation;
    return {std::max(by_slices, by_moments), by_slices > 0.08 || by_moments > 0.25};
}

}  // namespace driftback
