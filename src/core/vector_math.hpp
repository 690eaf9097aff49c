#pragma once

// Elementary functions of packs, without branches or tables. Each is a Chebyshev fit, good to a few units in
// the last place. Only correctly rounded operations are used, so the bits do not depend on the vector width.

#include "core/pack.hpp"

namespace driftback {

template <class Real>
inline constexpr int fraction_bits = is_single<Real> ? 23 : 52;

template <class Real>
DRIFTBACK_INLINE Bits<Real> bits_of(Real x) {
    return std::bit_cast<Bits<Real>>(x);
}

/// c0 + c1 x + c2 x² + … by Horner's rule.
template <class Real, int N, class... Rest>
DRIFTBACK_INLINE Pack<Real, N> polynomial([[maybe_unused]] const Pack<Real, N>& x, Real c0, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
        return c0;
    } else {
        return fma(polynomial(x, rest...), x, c0);
    }
}

/// −2 log(u / 2^shift) for a positive normal number u.
template <class Real, int N>
DRIFTBACK_INLINE Pack<Real, N> minus_two_log(const Pack<Real, N>& u, int shift = 0) {
    // u = 2^e (1 + f) with 1 + f between √½ and √2.
    constexpr Bits<Real> unit = Bits<Real>{1} << fraction_bits<Real>;
    constexpr Real integers = unit;  // from here up, the low bits of a number count units
    const Bits<Real> root_half = bits_of(static_cast<Real>(0.70710678118654752));
    const auto moved = u.template as<Bits<Real>>() + (bits_of(Real{1}) - root_half);
    const auto f = ((moved & (unit - 1)) + root_half).template as<Real>() - 1;
    const auto e = (moved >> fraction_bits<Real> | bits_of(integers)).template as<Real>() -
                   (integers + static_cast<Real>((is_single<Real> ? 127 : 1023) + shift));
    if constexpr (is_single<Real>) {
        const auto series = polynomial(f, -2.0F, 0.999999943F, -0.666673412F, 0.500022954F, -0.399440994F,
                                       0.331769771F, -0.296695737F, 0.28319294F, -0.17574531F);
        return fma(f, series, e * -1.38629436F);
    } else {
        const auto s = f / (f + 2);  // log(1 + f) = 2 artanh s
        const auto series =
            polynomial(s * s, -4.0, -1.333333333333334, -0.7999999999979901, -0.5714285725195097,
                       -0.4444442226959016, -0.36365778250523445, -0.30663443201112084, -0.2923289937008681);
        return fma(s, series, e * -1.3862943611198906);
    }
}

/// sin πt for |t| ≤ ½.
template <class Real, int N>
DRIFTBACK_INLINE Pack<Real, N> sin_pi(const Pack<Real, N>& t) {
    if constexpr (is_single<Real>) {
        return t * polynomial(t * t, 3.14159264F, -5.16771008F, 2.55007739F, -0.598290411F, 0.0776559123F);
    } else {
        return t * polynomial(t * t, 3.1415926535897927, -5.1677127800497855, 2.5501640398618677,
                              -0.599264528825224, 0.08214587881631043, -0.0073703643265304155,
                              0.0004659870158043378, -2.113362735205297e-05);
    }
}

/// cos πt for |t| ≤ ½, with a small absolute error.
template <class Real, int N>
DRIFTBACK_INLINE Pack<Real, N> cos_pi(const Pack<Real, N>& t) {
    if constexpr (is_single<Real>) {
        return polynomial(t * t, 0.999999953F, -4.9347928F, 4.05841079F, -1.33187297F, 0.219682424F);
    } else {
        return polynomial(t * t, 1.0, -4.934802200544676, 4.058712126416497, -1.335262768843447,
                          0.23533063012953284, -0.025806888737002202, 0.0019295562724817132,
                          -0.00010456655338748738, 4.149564353942586e-06);
    }
}

/// Adding it rounds to an integer, and leaves that in the low bits.
template <class Real>
inline constexpr Real rounder = is_single<Real> ? 0x1.8p23 : 0x1.8p52;

/// 2^r for |r| ≤ ½.
template <class Real, int N>
DRIFTBACK_INLINE Pack<Real, N> exp2_near_zero(const Pack<Real, N>& r) {
    if constexpr (is_single<Real>) {
        return polynomial(r, 1.0F, 0.693147181F, 0.24022349F, 0.0555038101F, 0.00966636852F, 0.00133813025F);
    } else {
        return polynomial(r, 1.0, 0.6931471805599462, 0.24022650695910075, 0.05550410866465167,
                          0.009618129107618665, 0.0013333558200794592, 0.00015403530424776529,
                          1.5252672924850737e-05, 1.3215451633221434e-06, 1.0205905413765595e-07,
                          7.070977866508138e-09);
    }
}

#if defined(DRIFTBACK_X86) && defined(__AVX512F__)
/// 2^x. Two registers hold a table of the sixteenths, which halves the series.
template <int N>
DRIFTBACK_INLINE Pack<double, N> exp2_by_table(const Pack<double, N>& x) {
    const __m512d low = {1.0,
                         1.0442737824274138,
                         1.0905077326652577,
                         1.1387886347566916,
                         1.189207115002721,
                         1.241857812073484,
                         1.2968395546510096,
                         1.3542555469368927};
    const __m512d high = {1.4142135623730951, 1.4768261459394993, 1.5422108254079407, 1.6104903319492543,
                          1.681792830507429,  1.7562521603732995, 1.8340080864093424, 1.9152065613971474};
    const auto sixteenths = x + rounder<double> / 16;
    const auto rounded = sixteenths - rounder<double> / 16;
    const auto r = x - rounded;
    Pack<double, N> power;
    DRIFTBACK_UNROLL
    for (int i = 0; i < N; ++i) {
        const __m512d entry = _mm512_permutex2var_pd(low, _mm512_castpd_si512(sixteenths.part[i]), high);
        power.part[i] = _mm512_scalef_pd(entry, rounded.part[i]);
    }
    return fma(power * r,
               polynomial(r, 0.6931471805599457, 0.24022650695910075, 0.0555041086566393,
                          0.009618129106919537, 0.0013333781576784268, 0.00015403723980749256),
               power);
}
#endif

/// 2^x for x ≤ 0. The result stops falling long after it is negligible beside 1 and well before it is
/// subnormal, since subnormal numbers are slow on many processors.
template <class Real, int N>
DRIFTBACK_INLINE Pack<Real, N> exp2_nonpositive(const Pack<Real, N>& exponent) {
    const auto x = larger(exponent, Real{is_single<Real> ? -80 : -400});
#if defined(DRIFTBACK_X86) && defined(__AVX512F__)
    if constexpr (!is_single<Real>) return exp2_by_table(x);
#endif
    const auto whole = x + rounder<Real>;
    const auto power = exp2_near_zero(x - (whole - rounder<Real>));
    const auto scale = whole.template as<Bits<Real>>() << fraction_bits<Real>;
    return (power.template as<Bits<Real>>() + scale).template as<Real>();
}

}  // namespace driftback
