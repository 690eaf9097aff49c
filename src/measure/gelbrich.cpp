#include "measure/gelbrich.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "measure/algebra.hpp"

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
    const int repeats = comparison.repeats * (d <= 64 ? 4 : 1);
    if (particles < 2 * Count{repeats}) {
        return Distance::withheld("it takes at least " + std::to_string(2 * repeats) + " particles");
    }
    const Moments law = moments_of(comparison.law).in(comparison.units);
    const bool held_out = comparison.held_out();
    const Gelbrich from_data(held_out ? moments_of(comparison.reference).in(comparison.units) : law);
    const Gelbrich from_law = held_out ? Gelbrich(law) : from_data;

    // Both the floor and the error fall like 1/√n, so smaller samples give them.
    const Count most = std::max((1 << 17) / d, 8 * d);
    const auto rescaled = [&](const Gelbrich& bound, TrialPlan plan) {
        const double factor = std::sqrt(static_cast<double>(plan.points) / static_cast<double>(particles));
        return run_trials(comparison, plan, [&](Trial& trial) {
            return std::vector{factor * bound(moments_of(trial.sample))};
        });
    };
    const Points batches = rescaled(from_data, {std::min(particles / repeats, most), repeats, 0}).measured;
    Points floors = rescaled(from_law, {std::min(particles, most), 0, repeats}).floor;
    if (held_out) {
        const double apart = from_data(law);
        for (double& floor : floors.values) floor = std::hypot(floor, apart);
    }

    const double value =
        from_data(ensemble_moments(comparison.comm, comparison.position).in(comparison.units));
    const double error = std::max(deviation_of(batches.values), deviation_of(floors.values));
    return {{value, error, {}}, mean_of(floors.values), particles, {}};
}

}  // namespace driftback
