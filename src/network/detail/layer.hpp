#pragma once

// A layer is a product and then an activation. In a kernel the lanes are particles; in training they are a
// sample's features.

#include "core/elementary.hpp"
#include "core/product.hpp"
#include "network/mlp.hpp"

namespace driftback::detail {

template <class Real>
struct Activated {
    Pack<Real> value;
    Pack<Real> slope;
    Pack<Real> curvature;
};

/// What the caller does not use is not computed.
template <Activation kind, class Real>
DRIFTBACK_INLINE Activated<Real> activated(const Pack<Real>& z) {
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
DRIFTBACK_FUNCTION void activate(Activation kind, Block block, Real* row, const Keep& keep) {
    if (kind == Activation::silu) return activation_sweep<Activation::silu>(block, row, keep);
    if (kind == Activation::relu) return activation_sweep<Activation::relu>(block, row, keep);
    if (kind == Activation::tanh) return activation_sweep<Activation::tanh>(block, row, keep);
    activation_sweep<Activation::softplus>(block, row, keep);
}

}  // namespace driftback::detail
