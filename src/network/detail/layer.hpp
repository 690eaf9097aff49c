#pragma once

// The two sweeps of a layer. In a kernel the lanes are particles; in training they are a sample's features.

#include "core/block.hpp"
#include "core/elementary.hpp"
#include "network/mlp.hpp"

namespace driftback::detail {

/// A matrix whose entries are read one at a time, and so may lie in any order.
template <class Real>
struct Strided {
    const Real* data;
    std::ptrdiff_t down;
    std::ptrdiff_t across;
};

/// R rows and N registers of a product stay in registers while its terms stream past. Each sum is taken in
/// order, so its bits do not depend on the tiles.
template <int R, int N, class Real, class Start>
DRIFTBACK_SWEEP void product_tile(int row, Lanes<Real, N> at, Strided<Real> a, Rows<const Real> b, int depth,
                                  Rows<Real> out, const Start& start) {
    Pack<Real, N> sums[R];
    DRIFTBACK_UNROLL
    for (int r = 0; r < R; ++r) sums[r] = start(row + r, at);
    const Real* column = a.data + row * a.down;
    for (int k = 0; k < depth; ++k, column += a.across) {
        const Pack<Real, N> terms = at(b[k]);
        DRIFTBACK_UNROLL
        for (int r = 0; r < R; ++r) sums[r] = fma(terms, column[r * a.down], sums[r]);
    }
    DRIFTBACK_UNROLL
    for (int r = 0; r < R; ++r) at.put(out[row + r], sums[r]);
}

/// out = start + a b, in the lanes `at` of so many rows. `start(row, at)` gives a pack.
template <int N, class Real, class Start>
KOKKOS_INLINE_FUNCTION void product(int rows, Lanes<Real, N> at, Strided<Real> a, Rows<const Real> b,
                                    int depth, Rows<Real> out, const Start& start) {
    constexpr int tall = N >= chains && !one_lane ? 6 : 8;  // three quarters of the registers, at most
    int row = 0;
    for (; row + tall <= rows; row += tall) product_tile<tall>(row, at, a, b, depth, out, start);
    for (; row + 2 <= rows; row += 2) product_tile<2>(row, at, a, b, depth, out, start);
    if (row < rows) product_tile<1>(row, at, a, b, depth, out, start);
}

template <class Real>
struct Activated {
    Pack<Real> value;
    Pack<Real> slope;
    Pack<Real> curvature;
};

/// What the caller does not use is not computed.
template <Activation kind, class Real>
KOKKOS_FORCEINLINE_FUNCTION Activated<Real> activated(const Pack<Real>& z) {
    if constexpr (kind == Activation::relu) {
        return {larger(Real{0}, z), where_greater(z, 0, 1, 0), 0};
    } else if constexpr (kind == Activation::tanh) {
        const auto y = tanh(z);
        return {y, 1 - y * y, y * (y * y - 1) * 2};
    } else {
        const auto small = exp2_nonpositive(abs(z) * static_cast<Real>(-1.4426950408889634));
        const auto sigmoid = where_greater(z, 0, 1, small) / (small + 1);
        const auto bell = fma(-sigmoid, sigmoid, sigmoid);
        if constexpr (kind == Activation::softplus) return {larger(Real{0}, z) + log1p(small), sigmoid, bell};
        return {z * sigmoid, fma(z, bell, sigmoid), bell * fma(z, 1 - sigmoid * 2, 2)};
    }
}

/// Replaces the numbers of a row by their activations. `keep(at, activated)` may store more.
template <Activation kind, class Real, class Keep>
DRIFTBACK_SWEEP void activation_sweep(Block block, Real* row, const Keep& keep) {
    for_lanes<Real>(block, [&](auto at) {
        const Activated<Real> result = activated<kind>(at(row));
        at.put(row, result.value);
        keep(at, result);
    });
}

template <class Real, class Keep>
KOKKOS_INLINE_FUNCTION void activate(Activation kind, Block block, Real* row, const Keep& keep) {
    if (kind == Activation::silu) return activation_sweep<Activation::silu>(block, row, keep);
    if (kind == Activation::relu) return activation_sweep<Activation::relu>(block, row, keep);
    if (kind == Activation::tanh) return activation_sweep<Activation::tanh>(block, row, keep);
    activation_sweep<Activation::softplus>(block, row, keep);
}

}  // namespace driftback::detail
