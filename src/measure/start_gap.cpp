#include "measure/start_gap.hpp"

#include <algorithm>
#include <cmath>

#include "measure/gelbrich.hpp"
#include "measure/wasserstein.hpp"
#include "model/draw.hpp"

namespace driftback {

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
