#pragma once

#include <cmath>
#include <limits>
#include <numbers>
#include <span>
#include <vector>

#include "core/workspace.hpp"
#include "model/mixture.hpp"
#include "model/preset.hpp"
#include "score/detail/any_shape.hpp"
#include "score/detail/shared_shape.hpp"

namespace driftback {

/// What a kernel needs to evaluate the exact score at each of a window of times.
template <class Real>
struct ExactScoreSweep {
    int dimension = 0;
    Count modes = 0;
    bool shared_shape = false;
    const Real* log_weights = nullptr;
    const Real* means = nullptr;
    const Real* axes = nullptr;
    Count axes_stride = 0;
    const Real* terms = nullptr;  // for each time, m and then what the sweep for this shape needs
    Count terms_per_time = 0;

    /// s = ∇log p_t(x) at the window's time `index`.
    KOKKOS_FUNCTION void operator()(Block block, int index, Rows<Real> x, Rows<Real> s,
                                    Rows<Real> work) const {
        const Real* now = terms + index * terms_per_time;
        if (shared_shape) {
            const detail::SharedShape<Real> law{dimension, modes,   log_weights,        means,
                                                now[0],    now + 1, now + 1 + dimension};
            detail::shared_shape_score(block, law, x, s, work);
        } else {
            const detail::AnyShape<Real> law{dimension, modes, means, axes, axes_stride, now[0], now + 1};
            detail::any_shape_score(block, law, x, s, work);
        }
    }
};

/// The score of a Gaussian mixture under a preset. It owns the device copies that its sweeps point into.
template <class Real>
class ExactScore {
public:
    explicit ExactScore(const Mixture& law)
        : law_(&law), shared_shape_(law.variances.size() == 1 && !law.rotated()) {
        std::vector<double> log_weights = law.weights;
        for (double& weight : log_weights) weight = std::log2(weight);
        Points means = law.means;
        while (log_weights.size() % detail::small_tile != 0) {
            log_weights.push_back(-std::numeric_limits<double>::infinity());
            means.append(law.means[0]);
        }
        log_weights_ = to_device<Real>("log weights", log_weights);
        means_ = to_device<Real>("means", means.values);
        axes_ = to_device<Real>("axes", law.axes.values);
    }

    int work_rows() const {
        return shared_shape_ ? detail::shared_shape_rows : detail::any_shape_rows(law_->dimension());
    }

    Count terms_per_time() const {
        const Count d = law_->dimension();
        return 1 + (shared_shape_ ? 2 * d : law_->modes() * (d + 1));
    }

    /// A sweep for these times, valid until the next call.
    ExactScoreSweep<Real> at_times(const Preset& sde, std::span<const double> times) {
        std::vector<double> terms;
        terms.reserve(times.size() * terms_per_time());
        for (const double t : times) append_terms(sde.m(t), sde.v(t), terms);
        terms_ = to_device<Real>("score terms", terms);
        const Count d = law_->dimension();
        return {law_->dimension(),
                law_->modes(),
                shared_shape_,
                log_weights_.data(),
                means_.data(),
                law_->rotated() ? axes_.data() : nullptr,
                law_->variances.size() == 1 ? 0 : d * d,
                terms_.data(),
                terms_per_time()};
    }

private:
    void append_terms(double m, double v, std::vector<double>& terms) const {
        const int d = law_->dimension();
        const auto precision = [&](Count mode, int c) {
            return 1 / (m * m * law_->variances[law_->shape_of(mode)][c] + v);
        };
        terms.push_back(m);
        if (shared_shape_) {
            for (int c = 0; c < d; ++c) terms.push_back(std::sqrt(precision(0, c) * std::numbers::log2e / 2));
            for (int c = 0; c < d; ++c) terms.push_back(precision(0, c));
            return;
        }
        for (Count mode = 0; mode < law_->modes(); ++mode) {
            // Relative to the first mode, so that a large common part does not swamp float32.
            double log_weight = std::log2(law_->weights[mode]);
            for (int c = 0; c < d; ++c) log_weight += std::log2(precision(mode, c) / precision(0, c)) / 2;
            terms.push_back(log_weight);
            for (int c = 0; c < d; ++c) terms.push_back(precision(mode, c));
        }
    }

    const Mixture* law_;
    bool shared_shape_;
    Kokkos::View<Real*> log_weights_;
    Kokkos::View<Real*> means_;
    Kokkos::View<Real*> axes_;
    Kokkos::View<Real*> terms_;
};

}  // namespace driftback
