#pragma once

// The product of two matrices, as a sweep.

#include "core/block.hpp"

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
DRIFTBACK_FUNCTION void product(int rows, Lanes<Real, N> at, Strided<Real> a, Rows<const Real> b, int depth,
                                Rows<Real> out, const Start& start) {
    // The sums take at most three quarters of a CPU's registers, and 64 of a GPU's.
    constexpr int tall = one_lane ? 256 / sizeof(Pack<Real, N>) : (N >= chains ? 6 : 8);
    int row = 0;
    for (; row + tall <= rows; row += tall) product_tile<tall>(row, at, a, b, depth, out, start);
    for (; row + 2 <= rows; row += 2) product_tile<2>(row, at, a, b, depth, out, start);
    if (row < rows) product_tile<1>(row, at, a, b, depth, out, start);
}

}  // namespace driftback::detail
