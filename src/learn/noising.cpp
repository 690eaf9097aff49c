#include "learn/noising.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "model/units.hpp"

namespace driftback {

bool Noising::needs_paths(const Sde& sde, const std::optional<LinearSde>& linear) {
    if (sde.preset) return false;
    if (!linear || linear->dimension() > 64) return true;
    const Mixture noise = linear->law_at(centred_gaussian(linear->dimension(), 0), sde.t_end / 1000);
    return std::ranges::min(noise.variances.values) <= 1e-12 * std::ranges::max(noise.variances.values);
}

Noising::Noising(const Process& process, const std::optional<LinearSde>& linear, std::vector<double> times,
                 int set, Count paths)
    : times_(std::move(times)) {
    const int d = process.sde.dimension();
    if (const std::optional<Preset>& preset = process.sde.preset) {
        const std::vector<double> mean = process.start.mean();
        const std::vector<double> variance = process.start.variance();
        for (const double t : times_) {
            m_.push_back(preset->m(t));
            const double noise = std::sqrt(preset->v(t));
            frames_.emplace_back();
            for (int c = 0; c < d; ++c)
                frames_.back().push_back({m_.back() * mean[c], m_.back() * std::sqrt(variance[c]), noise});
        }
    } else if (!needs_paths(process.sde, linear)) {
        for (const double t : times_) add_linear(*linear, process.start, t);
    } else {
        paths_ = sample_paths(process, set, paths, times_);
        for (const Points& sample : paths_) {
            const auto [mean, deviation] = Units::standardising(sample);
            frames_.emplace_back();
            for (int c = 0; c < d; ++c) {
                const double signal = deviation[c] > 0 ? deviation[c] : 1;
                frames_.back().push_back({mean[c], signal, path_smoothing * signal});
            }
        }
    }
}

void Noising::add_linear(const LinearSde& linear, const Mixture& data, double t) {
    const int d = linear.dimension();
    transitions_.push_back({linear.step(t), linear.law_at(centred_gaussian(d, 0), t)});
    const Mixture& noise = transitions_.back().noise;
    const Mixture law = linear.law_at(data, t);
    const std::vector<double> mean = law.mean();
    const std::vector<double> variance = law.variance();
    frames_.emplace_back();
    for (int c = 0; c < d; ++c) {
        double precision = 0;
        for (int j = 0; j < d; ++j) precision += noise.axes[j][c] * noise.axes[j][c] / noise.variances[0][j];
        const double rest = std::max(variance[c] - 1 / precision, 1e-6 * variance[c]);
        frames_.back().push_back({mean[c], std::sqrt(rest), 1 / std::sqrt(precision)});
    }
}

void Noising::describe(ScoreNetwork& network) const {
    if (!m_.empty()) return;
    const auto d = static_cast<int>(frames_[0].size());
    network.frames = Points(0, 1 + 3 * d);
    for (std::size_t k = 0; k < times_.size(); ++k) {
        network.frames.values.push_back(times_[k]);
        for (const auto [centre, signal, noise] : frames_[k])
            network.frames.values.insert(network.frames.values.end(), {centre, signal, noise});
    }
    if (!from_paths()) return;
    network.lower.assign(d, INFINITY);
    network.upper.assign(d, -INFINITY);
    for (const Points& sample : paths_) {
        for (Count k = 0; k < std::ssize(sample.values); ++k) {
            network.lower[k % d] = std::min(network.lower[k % d], sample.values[k]);
            network.upper[k % d] = std::max(network.upper[k % d], sample.values[k]);
        }
    }
}

void Noising::noise(int time, const double* x0, Count path, const double* z, NoisedPair& pair) const {
    const auto d = static_cast<int>(pair.mean.size());
    if (transitions_.empty()) {
        const double* start = from_paths() ? paths_[time][path % paths_[time].size()] : x0;
        for (int c = 0; c < d; ++c) {
            const double noise = frames_[time][c].noise;
            pair.mean[c] = from_paths() ? start[c] : m_[time] * start[c];
            pair.offset[c] = noise * z[c];
            pair.pull[c] = z[c] / noise;
        }
        return;
    }
    const auto& [step, noise] = transitions_[time];
    for (int c = 0; c < d; ++c) {
        pair.mean[c] = std::inner_product(x0, x0 + d, step.growth[c], x0[c] + step.shift[c]);
        pair.offset[c] = pair.pull[c] = 0;
    }
    for (int j = 0; j < d; ++j) {
        const double deviation = std::sqrt(noise.variances[0][j]);
        for (int c = 0; c < d; ++c) {
            pair.offset[c] += noise.axes[j][c] * z[j] * deviation;
            pair.pull[c] += noise.axes[j][c] * z[j] / deviation;
        }
    }
}

}  // namespace driftback
