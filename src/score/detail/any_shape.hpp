#pragma once

// The score of a mixture whose modes have covariances of their own, Σ_k = Q_kᵀ Λ_k Q_k:
//     s = Σ r_k Q_kᵀ (m² Λ_k + v)⁻¹ Q_k (m μ_k − x),
// with the responsibilities r from a running softmax in base 2, one mode at a time.

#include "core/block.hpp"
#include "core/vector_math.hpp"

namespace driftback::detail {

template <class Real>
struct AnyShape {
    int dimension;
    Count modes;
    const Real* means;
    const Real* axes;  // null for the coordinate axes
    Real m;
    const Real* terms;  // for each mode, log₂ of its weight times its normaliser, then its d precisions
};

constexpr int any_shape_rows(int dimension) {
    return 2 * dimension;
}

/// out_i = Σ_j matrix[i · down + j · across] in_j
template <class Real>
DRIFTBACK_INLINE void multiply(Lanes<Real, chains> at, const Real* matrix, int down, int across, int d,
                               Rows<Real> in, Rows<Real> out) {
    for (int i = 0; i < d; ++i) {
        Pack<Real> sum = 0;
        for (int j = 0; j < d; ++j) sum = fma(at(in[j]), matrix[i * down + j * across], sum);
        at.put(out[i], sum);
    }
}

/// Returns one mode's logit, and leaves its own score in `own`.
template <class Real>
DRIFTBACK_INLINE Pack<Real> mode_score(Lanes<Real, chains> at, const AnyShape<Real>& law, Count mode,
                                       Rows<Real> x, Rows<Real> own, Rows<Real> turned) {
    const int d = law.dimension;
    const Real* terms = law.terms + mode * (d + 1);
    for (int c = 0; c < d; ++c) at.put(own[c], law.m * law.means[mode * d + c] - at(x[c]));
    const Real* axes = law.axes == nullptr ? nullptr : law.axes + mode * d * d;
    if (axes != nullptr) multiply(at, axes, d, 1, d, own, turned);
    const Rows<Real> along = axes != nullptr ? turned : own;
    Pack<Real> square = 0;
    for (int c = 0; c < d; ++c) {
        const auto offset = at(along[c]);
        const auto pull = offset * terms[1 + c];
        square = fma(offset, pull, square);
        at.put(along[c], pull);
    }
    if (axes != nullptr) multiply(at, axes, 1, d, d, turned, own);
    return fma(square, static_cast<Real>(-0.72134752044448170), terms[0]);  // −log₂e / 2
}

template <class Real>
DRIFTBACK_SWEEP void any_shape_score(Block block, const AnyShape<Real>& law, Rows<Real> x, Rows<Real> s,
                                     Rows<Real> own) {
    const int d = law.dimension;
    for_lanes<Real>(block, [&](auto at) {
        Pack<Real> top = mode_score(at, law, 0, x, s, own.from(d));
        Pack<Real> total = 1;
        for (Count mode = 1; mode < law.modes; ++mode) {
            const auto logit = mode_score(at, law, mode, x, own, own.from(d));
            const auto ratio = exp2_nonpositive(-larger(logit - top, top - logit));
            const auto shrink = where_greater(logit, top, ratio, 1);
            const auto weight = where_greater(logit, top, 1, ratio);
            top = larger(logit, top);
            total = fma(total, shrink, weight);
            for (int c = 0; c < d; ++c) at.put(s[c], fma(weight, at(own[c]), at(s[c]) * shrink));
        }
        const auto factor = 1 / total;
        for (int c = 0; c < d; ++c) at.put(s[c], at(s[c]) * factor);
    });
}

}  // namespace driftback::detail
