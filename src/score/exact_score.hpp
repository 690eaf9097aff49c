#pragma once

#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

#include "core/device_array.hpp"
#include "score/detail/any_shape.hpp"
#include "score/detail/shared_shape.hpp"
#include "score/score.hpp"

namespace driftback {
namespace detail {

template <class Real>
DRIFTBACK_SWEEP void turn_sweep(Block block, const Real* axes, int down, int across, int d, Rows<Real> in,
                                Rows<Real> out) {
    for_lanes<Real>(block, [&](auto at) { multiply(at, axes, down, across, d, in, out); });
}

}  // namespace detail

/// What a kernel needs to evaluate the exact score at each of a window of times.
template <class Real>
struct ExactScoreSweep {
    static constexpr int registers = 128;

    int dimension = 0;
    Count modes = 0;
    bool shared_shape = false;
    const Real* log_weights = nullptr;
    const Real* frames = nullptr;  // the means, then any axes: once, or for each time
    Count frame_per_time = 0;
    Count axes_offset = 0;        // 0 for the coordinate axes
    const Real* terms = nullptr;  // for each time, m and then what the sweep for this shape needs
    Count terms_per_time = 0;

    /// s = ∇log p_t(x) at the window's time `index`.
    DRIFTBACK_FUNCTION void operator()(Block block, int index, Rows<Real> x, Rows<Real> s,
                                       Rows<Real> work) const {
        const int d = dimension;
        const Real* now = terms + index * terms_per_time;
        const Real* means = frames + index * frame_per_time;
        const Real* axes = axes_offset == 0 ? nullptr : means + axes_offset;
        if (!shared_shape) {
            return detail::any_shape_score(
                block, detail::AnyShape<Real>{d, modes, means, axes, now[0], now + 1}, x, s, work);
        }
        const detail::SharedShape<Real> law{d, modes, log_weights, means, now[0], now + 1, now + 1 + d};
        const bool turned = axes != nullptr;
        if (turned) detail::turn_sweep(block, axes, d, 1, d, x, s);
        detail::shared_shape_score(block, law, turned ? s : x, turned ? work : s, work.from(turned ? d : 0));
        if (turned) detail::turn_sweep(block, axes, 1, d, d, work, s);
    }
};

/// The score of a Gaussian mixture.
template <class Real>
class ExactScore {
public:
    explicit ExactScore(ExactLaw law)
        : law_(std::move(law)), d_(law_.data->dimension()), shared_shape_(law_.data->variances.size() == 1) {
        std::vector<double> log_weights = law_.data->weights;
        for (double& weight : log_weights) weight = std::log2(weight);
        log_weights.resize(padded_modes(), -std::numeric_limits<double>::infinity());
        log_weights_ = to_device<Real>("log weights", log_weights);
        if (!law_.preset) return;
        std::vector<double> frame;
        append_frame(*law_.data, frame);
        frames_ = to_device<Real>("means and axes", frame);
    }

    ScoreNeeds needs() const {
        const int rows = shared_shape_ ? detail::shared_shape_rows + (law_.rotated() ? d_ : 0)
                                       : detail::any_shape_rows(d_);
        return {rows, 0, terms_per_time() + frame_per_time(), law_.cost()};
    }

    ExactScoreSweep<Real> at_times(std::span<const double> times) {
        std::vector<double> terms;
        std::vector<double> frames;
        for (const double t : times) {
            if (law_.preset) {
                append_terms(*law_.data, law_.preset->m(t), law_.preset->v(t), terms);
            } else {
                const Mixture now = law_.at(t);
                append_terms(now, 1, 0, terms);
                append_frame(now, frames);
            }
        }
        terms_ = to_device<Real>("score terms", terms);
        if (!law_.preset) frames_ = to_device<Real>("means and axes", frames);
        return {d_,
                law_.data->modes(),
                shared_shape_,
                log_weights_.data(),
                frames_.data(),
                frame_per_time(),
                law_.rotated() ? padded_modes() * d_ : 0,
                terms_.data(),
                terms_per_time()};
    }

private:
    Count padded_modes() const {
        return ceil_div(law_.data->modes(), detail::small_tile) * detail::small_tile;
    }
    Count terms_per_time() const { return 1 + (shared_shape_ ? 2 * d_ : law_.data->modes() * (d_ + 1)); }
    Count frame_per_time() const {
        return law_.preset ? 0 : (padded_modes() + law_.data->variances.size() * d_) * d_;
    }

    /// Modes that share their axes have their means given along them.
    void append_frame(const Mixture& law, std::vector<double>& frame) const {
        for (Count k = 0; k < padded_modes(); ++k) {
            const double* mean = law.means[k < law.modes() ? k : 0];
            for (int c = 0; c < d_; ++c) {
                frame.push_back(shared_shape_ && law.rotated()
                                    ? std::inner_product(mean, mean + d_, law.axes[c], 0.0)
                                    : mean[c]);
            }
        }
        frame.insert(frame.end(), law.axes.values.begin(), law.axes.values.end());
    }

    void append_terms(const Mixture& law, double m, double v, std::vector<double>& terms) const {
        const auto precision = [&](Count mode, int c) { return 1 / (m * m * law.variances[mode][c] + v); };
        terms.push_back(m);
        if (shared_shape_) {
            for (int c = 0; c < d_; ++c)
                terms.push_back(std::sqrt(precision(0, c) * std::numbers::log2e / 2));
            for (int c = 0; c < d_; ++c) terms.push_back(precision(0, c));
            return;
        }
        for (Count mode = 0; mode < law.modes(); ++mode) {
            // Relative to the first mode, so that a large common part does not swamp float32.
            double log_weight = std::log2(law.weights[mode]);
            for (int c = 0; c < d_; ++c) log_weight += std::log2(precision(mode, c) / precision(0, c)) / 2;
            terms.push_back(log_weight);
            for (int c = 0; c < d_; ++c) terms.push_back(precision(mode, c));
        }
    }

    ExactLaw law_;
    int d_;
    bool shared_shape_;
    DeviceArray<Real> log_weights_;
    DeviceArray<Real> frames_;
    DeviceArray<Real> terms_;
};

}  // namespace driftback
