#pragma once

// The functions that formulas call, on packs and for every argument: NaN, infinities and a negative number
// under a logarithm come out as they do from the C library. Results too small to be normal numbers are zero.

#include <limits>

#include "core/vector_math.hpp"

namespace driftback {

template <class Real>
inline constexpr Real infinite = std::numeric_limits<Real>::infinity();

/// `result`, or NaN where `a` is.
template <class Real>
DRIFTBACK_INLINE Pack<Real> unless_nan(const Pack<Real>& a, const Pack<Real>& result) {
    return where_equal(a, a, result, a);
}

template <class Real>
DRIFTBACK_INLINE Pack<Real> clamped(const Pack<Real>& x, Real bound) {
    return where_greater(x, bound, bound, larger(-bound, x));
}

template <class Real>
DRIFTBACK_INLINE Pack<Real> abs(const Pack<Real>& x) {
    return (x.template as<Bits<Real>>() & ~bits_of(-Real{0})).template as<Real>();
}

/// x with its sign changed where the top bit of `flip` is set.
template <class Real>
DRIFTBACK_INLINE Pack<Real> flipped(const Pack<Real>& x, const Pack<Bits<Real>>& flip) {
    return (x.template as<Bits<Real>>() ^ (flip & bits_of(-Real{0}))).template as<Real>();
}

template <class Real>
DRIFTBACK_INLINE Pack<Real> floor(const Pack<Real>& x) {
    constexpr Real integers = Bits<Real>{1} << fraction_bits<Real>;
    const auto nearest = flipped(abs(x) + integers - integers, x.template as<Bits<Real>>());
    return where_greater(integers, abs(x), where_greater(nearest, x, nearest - 1, nearest), x);
}

template <class Real>
DRIFTBACK_INLINE Pack<Real> exp(const Pack<Real>& argument) {
    constexpr double log2e = 1.4426950408889634;
    constexpr double rest_of_log2e = 2.0355273740931033e-17;
    constexpr auto high = static_cast<Real>(log2e);
    constexpr auto low = static_cast<Real>(log2e - high + rest_of_log2e);
    constexpr Real least = is_single<Real> ? -86 : -707;
    constexpr Real most = is_single<Real> ? 89 : 710;
    const auto x = where_greater(argument, most, most, larger(least, argument));
    const auto whole = fma(x, high, rounder<Real>);
    const auto power = exp2_near_zero(fma(x, low, fma(x, high, rounder<Real> - whole)));
    // Half the scale fits the exponent even when the result overflows.
    const auto half =
        ((whole.template as<Bits<Real>>() << fraction_bits<Real>)+bits_of(Real{0.5})).template as<Real>();
    return where_greater(least, argument, 0, (power + power) * half);
}

template <class Real>
DRIFTBACK_INLINE Pack<Real> expm1(const Pack<Real>& x) {
    Pack<Real> series = 0;  // x (1 + x/2 (1 + x/3 (…)))
    DRIFTBACK_UNROLL
    for (int n = is_single<Real> ? 8 : 14; n > 1; --n)
        series = fma(series, x, x) * (Real{1} / static_cast<Real>(n));
    return where_greater(Real{0.5}, abs(x), fma(series, x, x), exp(x) - 1);
}

template <class Real>
DRIFTBACK_INLINE Pack<Real> log(const Pack<Real>& x) {
    constexpr Real tiny = std::numeric_limits<Real>::min();
    const auto lifted = minus_two_log(where_greater(tiny, x, x * Real{0x1p64}, x));
    const auto result =
        fma(lifted, Real{-0.5}, where_greater(tiny, x, static_cast<Real>(-44.361419555836500), 0));
    const auto outside = where_equal(x, 0, -infinite<Real>, std::numeric_limits<Real>::quiet_NaN());
    return where_greater(x, 0, where_equal(x, infinite<Real>, x, result), outside);
}

template <class Real>
DRIFTBACK_INLINE Pack<Real> log1p(const Pack<Real>& x) {
    const auto u = x + 1;
    const auto lost = (x - (u - 1)) / u;
    return log(u) + where_equal(lost, lost, lost, 0);
}

/// (−1)^n sin(x − kπ), where `whole` is n + rounder. π is taken in three parts.
template <class Real>
DRIFTBACK_INLINE Pack<Real> reduced_sine(const Pack<Real>& x, const Pack<Real>& whole, const Pack<Real>& k) {
    constexpr auto first = static_cast<Real>(3.141592653589793);
    constexpr Real second = is_single<Real> ? -8.742277657347586e-08 : 1.2246467991473532e-16;
    constexpr Real third = is_single<Real> ? -3.4302490200117637e-15 : -2.9947698097183397e-33;
    const auto rest = fma(k, -third, fma(k, -second, fma(k, -first, x)));
    const auto sine =
        clamped(sin_pi(clamped(rest * static_cast<Real>(0.3183098861837907), Real{0.75})), Real{1});
    return flipped(sine, whole.template as<Bits<Real>>() << (8 * sizeof(Real) - 1));
}

template <class Real>
DRIFTBACK_INLINE Pack<Real> sin(const Pack<Real>& x) {
    const auto whole = fma(x, static_cast<Real>(0.3183098861837907), rounder<Real>);
    return reduced_sine(x, whole, whole - rounder<Real>);
}

template <class Real>
DRIFTBACK_INLINE Pack<Real> cos(const Pack<Real>& x) {
    const auto whole = fma(x, static_cast<Real>(0.3183098861837907), Real{0.5}) + rounder<Real>;
    return reduced_sine(x, whole, whole - rounder<Real> - Real{0.5});
}

template <class Real>
DRIFTBACK_INLINE Pack<Real> tanh(const Pack<Real>& x) {
    const auto e = expm1(abs(x) * -2);
    return flipped(-e / (e + 2), x.template as<Bits<Real>>());
}

}  // namespace driftback
