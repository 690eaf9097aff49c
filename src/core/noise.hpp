#pragma once

#include <numeric>

#include <cstdint>

#include "core/block.hpp"
#include "core/philox.hpp"
#include "core/vector_math.hpp"

namespace driftback {

/// One call of Philox has the bits for this many normal numbers.
template <class Real>
inline constexpr int normals_per_call = 16 / sizeof(Real);

/// Fills normals_per_call rows with random bits.
template <class Real>
DRIFTBACK_SWEEP void bits_sweep(Block block, Stream stream, std::uint32_t step, std::uint32_t draw,
                                Rows<Real> out) {
    using Words = Pack<std::uint64_t>;
    for_lanes<Real>(block, [&](auto at) {
        const std::uint64_t first = block.first_id + at.first;
        if constexpr (!is_single<Real>) {
            const auto x = random_words(stream, Words::lane_index() + first, step, draw);
            at.put(out[0], join_words(x.w0, x.w1).template as<Real>());
            at.put(out[1], join_words(x.w2, x.w3).template as<Real>());
        } else if constexpr (one_lane) {
            const auto x = random_words(stream, first, step, draw);
            at.put(out[0], Kokkos::bit_cast<Real>(static_cast<std::uint32_t>(x.w0)));
            at.put(out[1], Kokkos::bit_cast<Real>(static_cast<std::uint32_t>(x.w1)));
            at.put(out[2], Kokkos::bit_cast<Real>(static_cast<std::uint32_t>(x.w2)));
            at.put(out[3], Kokkos::bit_cast<Real>(static_cast<std::uint32_t>(x.w3)));
        } else {
            // Joining the words of the even ids with those of the odd ones puts the lanes in order.
            const auto even = random_words(stream, (Words::lane_index() << 1) + first, step, draw);
            const auto odd = random_words(stream, (Words::lane_index() << 1) + (first + 1), step, draw);
            at.put(out[0], join_words(even.w0, odd.w0).template as<Real>());
            at.put(out[1], join_words(even.w1, odd.w1).template as<Real>());
            at.put(out[2], join_words(even.w2, odd.w2).template as<Real>());
            at.put(out[3], join_words(even.w3, odd.w3).template as<Real>());
        }
    });
}

/// A number in [1, 2) from the low bits.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Pack<Real> one_to_two(const Pack<Bits<Real>>& bits) {
    return ((bits & ((Bits<Real>{1} << fraction_bits<Real>)-1)) | bits_of(Real{1})).template as<Real>();
}

/// −2 log u for a uniform u. Its root reaches 6.66 in float32 (31 bits) and 8.49 in float64 (52 bits).
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Pack<Real> squared_radius(const Pack<Bits<Real>>& bits) {
    if constexpr (is_single<Real>) {
        return minus_two_log((bits | 1U).template convert<float>(), 32);
    } else {
        return minus_two_log(2 - one_to_two<double>(bits));
    }
}

/// Box–Muller: turns two rows of random bits into two rows of independent standard normals. The angle
/// covers half of the circle, and a bit that it does not use gives the radius its sign.
template <class Real>
DRIFTBACK_SWEEP void box_muller_sweep(Block block, Real* first, Real* second) {
    for_lanes<Real>(
        block, [=](auto at) { at.put(first, squared_radius<Real>(at(first).template as<Bits<Real>>())); });
    for_lanes<Real>(block, [=](auto at) {
        const auto bits = at(second).template as<Bits<Real>>();
        const auto sign = bits & bits_of(-Real{0});
        const auto radius = (sqrt(at(first)).template as<Bits<Real>>() ^ sign).template as<Real>();
        const auto angle = one_to_two<Real>(bits) - Real{1.5};
        at.put(first, radius * cos_pi(angle));
        at.put(second, radius * sin_pi(angle));
    });
}

/// Fills `count` rows, rounded up to whole calls of Philox, with standard normals.
template <class Real>
KOKKOS_INLINE_FUNCTION void normal_rows(Block block, Stream stream, std::uint32_t step, int count,
                                        Rows<Real> out) {
    for (int row = 0; row < count; row += normals_per_call<Real>) {
        bits_sweep(block, stream, step, row / normals_per_call<Real>, out.from(row));
        for (int pair = row; pair < row + normals_per_call<Real>; pair += 2) {
            box_muller_sweep(block, out[pair], out[pair + 1]);
        }
    }
}

/// The normals of a Brownian path. Steps are drawn in groups that use whole calls of Philox, so that no
/// bits go to waste; the counter holds the group's first step.
template <class Real>
class PathNoise {
public:
    PathNoise(Stream stream, int components)
        : stream_(stream),
          components_(components),
          group_(normals_per_call<Real> / std::gcd(normals_per_call<Real>, components)) {}

    KOKKOS_FUNCTION int rows() const { return group_ * components_; }

    /// The normals of `step`. Unless `fresh`, the last call on `work` was for the step before.
    KOKKOS_FUNCTION Rows<Real> at(Block block, int step, bool fresh, Rows<Real> work) const {
        const int within = step & (group_ - 1);
        if (fresh || within == 0) normal_rows(block, stream_, step - within, rows(), work);
        return work.from(within * components_);
    }

private:
    Stream stream_;
    int components_;
    int group_;
};

}  // namespace driftback
