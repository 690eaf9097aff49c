#include "metrics/gelbrich.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "measure/algebra.hpp"
#include "metrics/trials.hpp"

namespace driftback {

Gelbrich::Gelbrich(const Moments& p) : mean_(p.mean) {
    const int d = p.covariance.dimension;
    for (int c = 0; c < d; ++c) trace_ += p.covariance[c][c];
    Spectrum spectrum = spectrum_of(p.covariance);
    root_ = std::move(spectrum.axes);
    for (int j = 0; j < d; ++j) {
        const double length = spectrum.values[j] > 0 ? std::sqrt(spectrum.values[j] / trace_) : 0;
        for (int c = 0; c < d; ++c) root_[j][c] *= length;
    }
}

double Gelbrich::operator()(const Moments& q) const {
    const int d = root_.dimension;
    double bures = trace_;
    for (int c = 0; c < d; ++c) bures += q.covariance[c][c];
    for (const double value : eigenvalues_of(scalar_products(scalar_products(root_, q.covariance), root_))) {
        if (value > 0) bures -= 2 * std::sqrt(value) * std::sqrt(trace_);
    }
    return std::sqrt(squared_distance(mean_.data(), q.mean.data(), d) + std::max(bures, 0.0));
}

Distance gelbrich_bound(const Comparison& comparison) {
    const Count particles = comparison.particles();
    const int d = comparison.dimension();
    const Mixture* law = comparison.reference.mixture();
    const Count most = std::max((1 << (law != nullptr ? 15 : 18)) / d, 8 * d);
    Experiment experiment{batches_of(comparison, most, 8), {}};
    const Sizes sizes = experiment.sizes;
    experiment.cost = (20 * d + 0.1 * d * d) * static_cast<double>(sizes.p + sizes.q) + 2.0 * d * d * d;
    // The error of a covariance from few rows favours a narrow sampler.
    experiment.decides =
        (law != nullptr ? particles : std::min({sizes.p, sizes.q, comparison.reference.rows()})) >=
        24 * Count{d};
    if (law == nullptr) {
        experiment.statistic = [](Trial& trial) {
            return std::vector{Gelbrich(moments_of(trial.p))(moments_of(trial.q))};
        };
        return distances_from(comparison, experiment)[0];
    }
    if (particles < fewest_rows) return distances_from(comparison, experiment)[0];

    // The floor and the error fall like 1/√n, so smaller samples give those of the whole ensemble.
    const Gelbrich from_data(moments_of(*law).in(comparison.units));
    const double factor = std::sqrt(static_cast<double>(sizes.q) / static_cast<double>(particles));
    experiment.sizes.batches = 1;
    experiment.statistic = [&](Trial& trial) { return std::vector{from_data(moments_of(trial.q))}; };
    experiment.partner = [&](int, Count) { return Points(0, d); };
    experiment.value =
        from_data(ensemble_moments(comparison.comm, comparison.position).in(comparison.units)) / factor;
    Distance distance = distances_from(comparison, experiment)[0];
    distance.scale(factor);
    distance.points = particles;
    return distance;
}

}  // namespace driftback
