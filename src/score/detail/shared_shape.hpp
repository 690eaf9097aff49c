#pragma once

// The score of a mixture whose modes share one diagonal covariance, as those of a table do:
//     s = (m μ̄ − x) / (m² σ² + v),     μ̄ = Σ r_k μ_k,     r = softmax(log w_k − |x − m μ_k|² / 2(m² σ² + v)).
// The softmax is in base 2 and takes the modes a tile at a time, rescaling its sums when the maximum moves.
// Distances are formed from differences: expanding the square would cancel in float32 as v → 0.

#include "core/block.hpp"
#include "core/vector_math.hpp"

namespace driftback::detail {

inline constexpr int large_tile = 8;
inline constexpr int small_tile = 2;  // the modes are padded to a multiple of this
inline constexpr int shared_shape_rows = 2;

template <class Real>
struct SharedShape {
    int dimension;
    Count modes;
    const Real* log_weights;
    const Real* means;
    Real m;
    const Real* stretch;    // for each component, √(precision · log₂e / 2)
    const Real* precision;  // 1 / (m² σ² + v)
};

/// The particles that go through a tile together.
template <class Real>
using Slice = Pack<Real, abreast<Real>>;

/// A Slice for each of N modes or components.
template <class Real, int N>
struct Slices {
    static constexpr int width = abreast<Real>;
    Pack<Real, N * width> all;

    DRIFTBACK_INLINE Slice<Real> operator[](int k) const { return all.template get<width>(k); }
    DRIFTBACK_INLINE void set(int k, const Slice<Real>& slice) { all.set(k, slice); }
};

/// Turns a tile's logits into weights relative to the running maximum in work[0], and updates that and the
/// total in work[1]. Returns the factor by which earlier sums shrink.
template <bool First, int Tile, class Real>
DRIFTBACK_INLINE Slice<Real> softmax_tile(Lanes<Real, abreast<Real>> at, Slices<Real, Tile>& logits,
                                          Rows<Real> work) {
    auto top = fold<abreast<Real>>(logits.all, [](const auto& a, const auto& b) { return larger(a, b); });
    Slice<Real> shrink = 0;
    if constexpr (!First) {
        top = larger(top, at(work[0]));
        shrink = exp2_nonpositive(at(work[0]) - top);
    }
    DRIFTBACK_UNROLL
    for (int k = 0; k < Tile; ++k) logits.set(k, logits[k] - top);
    logits.all = exp2_nonpositive(logits.all);
    const auto total = fold<abreast<Real>>(logits.all, [](const auto& a, const auto& b) { return a + b; });
    at.put(work[0], top);
    at.put(work[1], First ? total : fma(at(work[1]), shrink, total));
    return shrink;
}

/// A tile in D dimensions, wholly in registers.
template <int D, int Tile, bool First, class Real>
DRIFTBACK_SWEEP void fixed_tile(Block block, const SharedShape<Real>& law, Count first, Rows<Real> x,
                                Rows<Real> sums, Rows<Real> work) {
    const Real* log_weights = law.log_weights + first;
    const Real* means = law.means + first * D;
    Real centres[Tile * D];
    for (int i = 0; i < Tile * D; ++i) centres[i] = law.m * law.stretch[i % D] * means[i];
    for_lanes<Real, abreast<Real>>(block, [&](auto at) {
        Slices<Real, Tile> weights;
        DRIFTBACK_UNROLL
        for (int c = 0; c < D; ++c) {
            const auto point = at(x[c]) * law.stretch[c];
            DRIFTBACK_UNROLL
            for (int k = 0; k < Tile; ++k) {
                const auto offset = point - centres[k * D + c];
                weights.set(k, fma(-offset, offset, c == 0 ? log_weights[k] : weights[k]));
            }
        }
        const auto shrink = softmax_tile<First>(at, weights, work);
        Slices<Real, D> sum{0};
        DRIFTBACK_UNROLL
        for (int k = 0; k < Tile; ++k) {
            DRIFTBACK_UNROLL
            for (int c = 0; c < D; ++c) sum.set(c, fma(weights[k], means[k * D + c], sum[c]));
        }
        DRIFTBACK_UNROLL
        for (int c = 0; c < D; ++c) at.put(sums[c], First ? sum[c] : fma(at(sums[c]), shrink, sum[c]));
    });
}

/// A tile in any dimension. Its logits stay in registers while the components stream past.
template <int Tile, bool First, class Real>
DRIFTBACK_SWEEP void general_tile(Block block, const SharedShape<Real>& law, Count first, Rows<Real> x,
                                  Rows<Real> sums, Rows<Real> work) {
    const int d = law.dimension;
    const Real* means = law.means + first * d;
    for_lanes<Real, abreast<Real>>(block, [&](auto at) {
        Slices<Real, Tile> weights;
        DRIFTBACK_UNROLL
        for (int k = 0; k < Tile; ++k) weights.set(k, law.log_weights[first + k]);
        for (int c = 0; c < d; ++c) {
            const auto point = at(x[c]) * law.stretch[c];
            const Real factor = -law.m * law.stretch[c];
            DRIFTBACK_UNROLL
            for (int k = 0; k < Tile; ++k) {
                const auto offset = fma(factor, means[k * d + c], point);
                weights.set(k, fma(-offset, offset, weights[k]));
            }
        }
        const auto shrink = softmax_tile<First>(at, weights, work);
        for (int c = 0; c < d; ++c) {
            Slice<Real> sum = First ? 0 : at(sums[c]) * shrink;
            DRIFTBACK_UNROLL
            for (int k = 0; k < Tile; ++k) sum = fma(weights[k], means[k * d + c], sum);
            at.put(sums[c], sum);
        }
    });
}

template <int Tile, bool First, class Real>
DRIFTBACK_FUNCTION void add_tile(Block block, const SharedShape<Real>& law, Count first, Rows<Real> x,
                                 Rows<Real> sums, Rows<Real> work) {
    switch (law.dimension) {
        case 1:
            return fixed_tile<1, Tile, First>(block, law, first, x, sums, work);
        case 2:
            return fixed_tile<2, Tile, First>(block, law, first, x, sums, work);
        case 3:
            return fixed_tile<3, Tile, First>(block, law, first, x, sums, work);
        default:
            return general_tile<Tile, First>(block, law, first, x, sums, work);
    }
}

template <class Real>
DRIFTBACK_SWEEP void single_mode_score(Block block, const SharedShape<Real>& law, Rows<Real> x,
                                       Rows<Real> s) {
    for (int c = 0; c < law.dimension; ++c) {
        const Real centre = law.m * law.means[c];
        const Real precision = law.precision[c];
        for_lanes<Real>(block, [&](auto at) { at.put(s[c], (centre - at(x[c])) * precision); });
    }
}

template <class Real>
DRIFTBACK_SWEEP void sums_to_score(Block block, const SharedShape<Real>& law, Rows<Real> x, Rows<Real> s,
                                   const Real* total) {
    for_lanes<Real>(block, [&](auto at) {
        const auto factor = law.m / at(total);
        for (int c = 0; c < law.dimension; ++c)
            at.put(s[c], fma(at(s[c]), factor, -at(x[c])) * law.precision[c]);
    });
}

template <class Real>
DRIFTBACK_FUNCTION void shared_shape_score(Block block, const SharedShape<Real>& law, Rows<Real> x,
                                           Rows<Real> s, Rows<Real> work) {
    if (law.modes == 1) return single_mode_score(block, law, x, s);
    Count k = law.modes >= large_tile ? large_tile : small_tile;
    if (k == large_tile) {
        add_tile<large_tile, true>(block, law, 0, x, s, work);
    } else {
        add_tile<small_tile, true>(block, law, 0, x, s, work);
    }
    for (; k + large_tile <= law.modes; k += large_tile)
        add_tile<large_tile, false>(block, law, k, x, s, work);
    for (; k < law.modes; k += small_tile) add_tile<small_tile, false>(block, law, k, x, s, work);
    sums_to_score(block, law, x, s, work[1]);
}

}  // namespace driftback::detail
