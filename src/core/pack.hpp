#pragma once

// A Pack is N vector registers on a CPU and N plain numbers on a GPU, so that one sweep serves both. Each
// operation is done on all N in turn, which gives the processor independent chains of work. Compilers' own
// vectorisation emits one chain after another, at half the speed, and gives up on large sweeps in silence.

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/portable.hpp"

#ifndef DRIFTBACK_ONE_LANE
#if defined(__AVX512F__)
#define DRIFTBACK_X86(name) _mm512_##name
#elif defined(__AVX2__) && defined(__FMA__)
#define DRIFTBACK_X86(name) _mm256_##name
#endif
#endif

#ifdef DRIFTBACK_X86
#include <immintrin.h>
#endif

namespace driftback {
inline namespace DRIFTBACK_LAYOUT {

template <class Real>
inline constexpr bool is_single = sizeof(Real) == 4;

/// The unsigned integer as wide as Real.
template <class Real>
using Bits = std::conditional_t<is_single<Real>, std::uint32_t, std::uint64_t>;

#if defined(DRIFTBACK_ONE_LANE)
inline constexpr int register_bytes = 0;
inline constexpr int chains = 4;  // particles to a thread, which share the cost of reading an instruction
#elif defined(__AVX512F__)
inline constexpr int register_bytes = 64;
inline constexpr int chains = 4;
#elif defined(__AVX2__)
inline constexpr int register_bytes = 32;
inline constexpr int chains = 2;
#else
inline constexpr int register_bytes = 16;
inline constexpr int chains = 2;
#endif

inline constexpr bool one_lane = register_bytes == 0;

template <class T>
inline constexpr int register_lanes = one_lane ? 1 : register_bytes / static_cast<int>(sizeof(T));

template <class T>
struct RegisterOf {
#ifdef DRIFTBACK_ONE_LANE
    using Type = T;
#else
    using Type [[gnu::vector_size(register_bytes)]] = T;
#endif
};

/// Returns a pack of type `Result` whose register i is `expression`.
#define DRIFTBACK_EACH(Result, expression)                   \
    Result result;                                           \
    DRIFTBACK_UNROLL                                         \
    for (int i = 0; i < N; ++i) result.part[i] = expression; \
    return result

#define DRIFTBACK_PACK_OPERATOR(op)                                          \
    friend DRIFTBACK_INLINE Pack operator op(const Pack& a, const Pack& b) { \
        DRIFTBACK_EACH(Pack, a.part[i] op b.part[i]);                        \
    }

template <class T, int N = chains>
struct Pack {
    using Register = typename RegisterOf<T>::Type;
    Register part[N];

    Pack() = default;
    DRIFTBACK_INLINE Pack(T value) {  // NOLINT(google-explicit-constructor): numbers broadcast
        DRIFTBACK_UNROLL
        for (int i = 0; i < N; ++i) part[i] = value - Register{};
    }

    /// Slice k, if the pack is cut into slices of W registers.
    template <int W = 1>
    DRIFTBACK_INLINE Pack<T, W> get(int k) const {
        Pack<T, W> slice;
        DRIFTBACK_UNROLL
        for (int i = 0; i < W; ++i) slice.part[i] = part[k * W + i];
        return slice;
    }
    template <int W>
    DRIFTBACK_INLINE void set(int k, const Pack<T, W>& slice) {
        DRIFTBACK_UNROLL
        for (int i = 0; i < W; ++i) part[k * W + i] = slice.part[i];
    }

    DRIFTBACK_PACK_OPERATOR(+)
    DRIFTBACK_PACK_OPERATOR(-)
    DRIFTBACK_PACK_OPERATOR(*)
    DRIFTBACK_PACK_OPERATOR(/)
    DRIFTBACK_PACK_OPERATOR(&)
    DRIFTBACK_PACK_OPERATOR(|)
    DRIFTBACK_PACK_OPERATOR(^)

    DRIFTBACK_INLINE Pack operator-() const { DRIFTBACK_EACH(Pack, -part[i]); }
    DRIFTBACK_INLINE Pack operator<<(int bits) const { DRIFTBACK_EACH(Pack, part[i] << bits); }
    DRIFTBACK_INLINE Pack operator>>(int bits) const { DRIFTBACK_EACH(Pack, part[i] >> bits); }

    /// a > b ? yes : no, lane by lane.
    friend DRIFTBACK_INLINE Pack where_greater(const Pack& a, const Pack& b, const Pack& yes,
                                               const Pack& no) {
        DRIFTBACK_EACH(Pack, a.part[i] > b.part[i] ? yes.part[i] : no.part[i]);
    }

    friend DRIFTBACK_INLINE Pack where_equal(const Pack& a, const Pack& b, const Pack& yes, const Pack& no) {
        DRIFTBACK_EACH(Pack, a.part[i] == b.part[i] ? yes.part[i] : no.part[i]);
    }

    /// The larger, and b if either is NaN.
    friend DRIFTBACK_INLINE Pack larger(const Pack& a, const Pack& b) {
#ifdef DRIFTBACK_X86
        if constexpr (is_single<T>) {
            DRIFTBACK_EACH(Pack, DRIFTBACK_X86(max_ps)(a.part[i], b.part[i]));
        } else {
            DRIFTBACK_EACH(Pack, DRIFTBACK_X86(max_pd)(a.part[i], b.part[i]));
        }
#else
        return where_greater(a, b, a, b);
#endif
    }

    friend DRIFTBACK_INLINE Pack fma(const Pack& a, const Pack& b, const Pack& c) {
        DRIFTBACK_EACH(Pack, register_fma(a.part[i], b.part[i], c.part[i]));
    }

    friend DRIFTBACK_INLINE Pack sqrt(const Pack& a) { DRIFTBACK_EACH(Pack, register_sqrt(a.part[i])); }

    /// The same bits as another type.
    template <class To>
    DRIFTBACK_INLINE Pack<To, N> as() const {
        using Result = Pack<To, N>;
        DRIFTBACK_EACH(Result, std::bit_cast<typename Result::Register>(part[i]));
    }

    /// The same values as another type: of the same width, unless registers have one lane.
    template <class To>
    DRIFTBACK_INLINE Pack<To, N> convert() const {
        using Result = Pack<To, N>;
#ifdef DRIFTBACK_ONE_LANE
        DRIFTBACK_EACH(Result, static_cast<To>(part[i]));
#else
        DRIFTBACK_EACH(Result, __builtin_convertvector(part[i], typename Result::Register));
#endif
    }

    /// 0, 1, 2, … across the lanes.
    static DRIFTBACK_INLINE Pack lane_index() {
        Register index{};
#ifndef DRIFTBACK_ONE_LANE
        for (int lane = 0; lane < register_lanes<T>; ++lane) index[lane] = lane;
#endif
        DRIFTBACK_EACH(Pack, index + static_cast<T>(i * register_lanes<T>));
    }

private:
    static DRIFTBACK_INLINE Register register_fma(Register a, Register b, Register c) {
#if defined(DRIFTBACK_ONE_LANE)
        return std::fma(a, b, c);
#elif defined(DRIFTBACK_X86)
        if constexpr (is_single<T>) {
            return DRIFTBACK_X86(fmadd_ps)(a, b, c);
        } else {
            return DRIFTBACK_X86(fmadd_pd)(a, b, c);
        }
#else
        for (int lane = 0; lane < register_lanes<T>; ++lane) c[lane] = std::fma(a[lane], b[lane], c[lane]);
        return c;
#endif
    }

    static DRIFTBACK_INLINE Register register_sqrt(Register a) {
#if defined(DRIFTBACK_ONE_LANE)
        return std::sqrt(a);
#elif defined(DRIFTBACK_X86)
        if constexpr (is_single<T>) {
            return DRIFTBACK_X86(sqrt_ps)(a);
        } else {
            return DRIFTBACK_X86(sqrt_pd)(a);
        }
#else
        for (int lane = 0; lane < register_lanes<T>; ++lane) a[lane] = std::sqrt(a[lane]);
        return a;
#endif
    }
};

/// Combines the slices of W registers into one, as a balanced tree. Their number is a power of two.
template <int W = 1, class T, int N, class Combine>
DRIFTBACK_INLINE Pack<T, W> fold(const Pack<T, N>& pack, const Combine& combine) {
    if constexpr (N == W) {
        return pack;
    } else {
        return fold<W>(combine(pack.template get<N / 2>(0), pack.template get<N / 2>(1)), combine);
    }
}

/// The 64-bit product of each lane's low 32 bits with `factor`.
template <int N>
DRIFTBACK_INLINE Pack<std::uint64_t, N> low_product(const Pack<std::uint64_t, N>& a, std::uint32_t factor) {
    using Words = Pack<std::uint64_t, N>;
#ifdef DRIFTBACK_X86
    using Signed = RegisterOf<long long>::Type;
    const Words b = factor;
    DRIFTBACK_EACH(Words,
                   typename Words::Register(DRIFTBACK_X86(mul_epu32)(Signed(a.part[i]), Signed(b.part[i]))));
#else
    return (a & 0xFFFFFFFFU) * Words(factor);
#endif
}

/// The low 32 bits of each lane of `low` and of `high`, side by side.
template <int N>
DRIFTBACK_INLINE Pack<std::uint64_t, N> join_words(const Pack<std::uint64_t, N>& low,
                                                   const Pack<std::uint64_t, N>& high) {
#if defined(DRIFTBACK_X86) && defined(__AVX512F__)
    using Words = Pack<std::uint64_t, N>;
    DRIFTBACK_EACH(Words, typename Words::Register(_mm512_mask_shuffle_epi32(
                              __m512i(low.part[i]), 0xAAAA, __m512i(high.part[i]), _MM_PERM_CCAA)));
#else
    return (low & 0xFFFFFFFFU) | high << 32;
#endif
}

#undef DRIFTBACK_PACK_OPERATOR
#undef DRIFTBACK_EACH

}  // namespace DRIFTBACK_LAYOUT
}  // namespace driftback
