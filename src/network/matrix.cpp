#include "network/matrix.hpp"

#include "network/detail/layer.hpp"

namespace driftback {
namespace {

Block lanes_of(Count size) {
    return {0, static_cast<int>(size), static_cast<int>(padded_array(size))};
}

/// On a GPU's host a sweep has one lane, and so is called for each number.
template <class Sweep>
void over_array(Count size, const Sweep& sweep) {
    for (Count first = 0; first < (one_lane ? size : 1); ++first) sweep(lanes_of(size), first);
}

template <class Real>
struct ProductStart {
    const Real* rows;  // null for zeros
    int stride;

    template <int N>
    KOKKOS_FORCEINLINE_FUNCTION Pack<Real, N> operator()(int row, Lanes<Real, N> at) const {
        return rows == nullptr ? Pack<Real, N>(0) : at(rows + row * stride);
    }
};

template <int N, class Real>
void multiply_from(int first, const Product<Real>& p, Real* out) {
    const int stride = padded_row(p.width);
    const ProductStart<Real> start{p.adds ? out : p.biases, p.adds ? stride : 0};
    for (; first + N * register_lanes<Real> <= stride; first += N * register_lanes<Real>)
        detail::product(p.rows, Lanes<Real, N>{first}, {p.a, p.a_down, p.a_across}, {p.b, stride}, p.depth,
                        {out, stride}, start);
    if constexpr (N > 1 && !one_lane) multiply_from<1>(first, p, out);
}

template <class Real, int Derivatives>
struct KeepDerivatives {
    Real* slopes;
    Real* curvatures;

    KOKKOS_FORCEINLINE_FUNCTION void operator()(
        [[maybe_unused]] Lanes<Real, chains> at,
        [[maybe_unused]] const detail::Activated<Real>& result) const {
        if constexpr (Derivatives > 0) at.put(slopes, result.slope);
        if constexpr (Derivatives > 1) at.put(curvatures, result.curvature);
    }
};

enum class Combine { add, multiply, mask };

template <Combine how, class Real>
DRIFTBACK_SWEEP void combine_sweep(Block block, Real* values, const Real* others) {
    for_lanes<Real>(block, [&](auto at) {
        const auto a = at(values);
        const auto b = at(others);
        at.put(values,
               how == Combine::add ? a + b : (how == Combine::multiply ? a * b : where_greater(b, 0, a, 0)));
    });
}

template <class Real>
DRIFTBACK_SWEEP void adam_sweep(Block block, AdamStep step, const Real* gradient, Real* parameters,
                                Rows<Real> state) {
    const auto real = [](double value) { return static_cast<Real>(value); };
    constexpr Real tiny = 1e-30;  // the moments of a dead unit would become subnormal, and slow
    for_lanes<Real>(block, [&](auto at) {
        const auto g = at(gradient);
        const auto first = fma(g - at(state[0]), real(1 - step.beta1), at(state[0]));
        const auto second = larger(tiny, fma(g * g - at(state[1]), real(1 - step.beta2), at(state[1])));
        const auto move = first / (sqrt(second * real(step.second_scale)) + real(1e-8));
        const auto weight =
            fma(move, real(-step.rate), fma(at(parameters), real(-step.shrink), at(parameters)));
        at.put(state[0], where_greater(tiny, abs(first), 0, first));
        at.put(state[1], second);
        at.put(state[2], fma(weight - at(state[2]), real(step.average_share), at(state[2])));
        at.put(parameters, weight);
    });
}

}  // namespace

template <class Real>
void Matrices<Real>::multiply(const Product<Real>& product, Real* out) {
    multiply_from<one_lane ? 8 : chains>(0, product, out);
}

template <class Real>
void Matrices<Real>::activate(Activation kind, Count size, Real* values, Real* slopes, Real* curvatures) {
    over_array(size, [&](Block block, Count k) {
        if (slopes == nullptr) return detail::activate(kind, block, values + k, KeepDerivatives<Real, 0>{});
        if (curvatures == nullptr)
            return detail::activate(kind, block, values + k, KeepDerivatives<Real, 1>{slopes + k, nullptr});
        detail::activate(kind, block, values + k, KeepDerivatives<Real, 2>{slopes + k, curvatures + k});
    });
}

template <class Real>
void Matrices<Real>::scale(Count size, Real* values, const Real* factors) {
    over_array(size, [&](Block block, Count k) {
        combine_sweep<Combine::multiply>(block, values + k, factors + k);
    });
}

template <class Real>
void Matrices<Real>::keep_where_positive(Count size, Real* values, const Real* tests) {
    over_array(size,
               [&](Block block, Count k) { combine_sweep<Combine::mask>(block, values + k, tests + k); });
}

template <class Real>
void Matrices<Real>::add(Count size, Real* values, const Real* terms) {
    over_array(size,
               [&](Block block, Count k) { combine_sweep<Combine::add>(block, values + k, terms + k); });
}

template <class Real>
void Matrices<Real>::adam(const AdamStep& step, Count size, const Real* gradient, Real* parameters,
                          Real* state) {
    over_array(size, [&](Block block, Count k) {
        adam_sweep(block, step, gradient + k, parameters + k, Rows<Real>{state + k, size});
    });
}

template struct Matrices<float>;
template struct Matrices<double>;

}  // namespace driftback
