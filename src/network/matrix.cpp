#include "network/matrix.hpp"

#include "network/detail/layer.hpp"

namespace driftback {
namespace {

Block lanes_of(Count size) {
    return {0, static_cast<int>(size), static_cast<int>(padded_array(size))};
}

template <class Real>
struct ProductStart {
    const Real* rows;  // null for zeros
    int stride;

    template <int N>
    DRIFTBACK_INLINE Pack<Real, N> operator()(int row, Lanes<Real, N> at) const {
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
    if constexpr (N > 1) multiply_from<1>(first, p, out);
}

template <class Real, int Derivatives>
struct KeepDerivatives {
    Real* slopes;
    Real* curvatures;

    DRIFTBACK_INLINE void operator()([[maybe_unused]] Lanes<Real, chains> at,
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
    multiply_from<chains>(0, product, out);
}

template <class Real>
void Matrices<Real>::activate(Activation kind, Count size, Real* values, Real* slopes, Real* curvatures) {
    const Block block = lanes_of(size);
    if (slopes == nullptr) return detail::activate(kind, block, values, KeepDerivatives<Real, 0>{});
    if (curvatures == nullptr)
        return detail::activate(kind, block, values, KeepDerivatives<Real, 1>{slopes, nullptr});
    detail::activate(kind, block, values, KeepDerivatives<Real, 2>{slopes, curvatures});
}

template <class Real>
void Matrices<Real>::scale(Count size, Real* values, const Real* factors) {
    combine_sweep<Combine::multiply>(lanes_of(size), values, factors);
}

template <class Real>
void Matrices<Real>::keep_where_positive(Count size, Real* values, const Real* tests) {
    combine_sweep<Combine::mask>(lanes_of(size), values, tests);
}

template <class Real>
void Matrices<Real>::add(Count size, Real* values, const Real* terms) {
    combine_sweep<Combine::add>(lanes_of(size), values, terms);
}

template <class Real>
void Matrices<Real>::adam(const AdamStep& step, Count size, const Real* gradient, Real* parameters,
                          Real* state) {
    adam_sweep(lanes_of(size), step, gradient, parameters, Rows<Real>{state, size});
}

template struct Matrices<float>;
template struct Matrices<double>;

}  // namespace driftback
