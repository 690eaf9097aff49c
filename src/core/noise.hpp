#pragma once

#include <bit>
#include <cstdint>
#include <numeric>

#include "core/block.hpp"
#include "core/philox.hpp"
#include "core/vector_math.hpp"

namespace driftback {

// One call of Philox gives two pairs of normals. Read as one 64-bit number, a pair's two words are, from the
// top: 40 bits of radius, a sign, and 23 bits of angle. float32 uses the top 31 bits of the radius, so both
// precisions follow the same paths, to rounding. The radius reaches 7.54 in float64 and 6.66 in float32.
inline constexpr int normals_per_call = 4;
inline constexpr int angle_bits = 23;

/// Puts the words of one call in four rows; in float64, joined in pairs, in the second and the fourth.
template <class Real>
DRIFTBACK_SWEEP void bits_sweep(Block block, Stream stream, std::uint32_t step, std::uint32_t draw,
                                Rows<Real> out) {
    using Words = Pack<std::uint64_t>;
    for_lanes<Real>(block, [&](auto at) {
        const std::uint64_t first = block.first_id + at.first;
        if constexpr (!is_single<Real>) {
            const auto x = random_words(stream, Words::lane_index() + first, step, draw);
            at.put(out[1], join_words(x.w1, x.w0).template as<Real>());
            at.put(out[3], join_words(x.w3, x.w2).template as<Real>());
        } else if constexpr (one_lane) {
            const auto x = random_words(stream, Words::lane_index() + first, step, draw);
            const auto low = [](const Words& w) {
                return w.template convert<std::uint32_t>().template as<Real>();
            };
            at.put(out[0], low(x.w0));
            at.put(out[1], low(x.w1));
            at.put(out[2], low(x.w2));
            at.put(out[3], low(x.w3));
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

/// 1 + k / 2^Width, where k is the field of that width whose lowest bit is bit `Low`.
template <class Real, int Low, int Width>
DRIFTBACK_INLINE Pack<Real> one_to_two(Pack<Bits<Real>> bits) {
    constexpr int spare = fraction_bits<Real> - Width;
    if constexpr (spare > Low) bits = bits << (spare - Low);
    if constexpr (spare < Low) bits = bits >> (Low - spare);
    return ((bits & ((Bits<Real>{1} << Width) - 1) << spare) | bits_of(Real{1})).template as<Real>();
}

/// Box–Muller: turns a pair's bits into two rows of independent standard normals. The angle covers half of
/// the circle, and the sign of the radius picks the half.
template <class Real>
DRIFTBACK_SWEEP void box_muller_sweep(Block block, Real* first, Real* second) {
    for_lanes<Real>(block, [=](auto at) {
        // Each uniform number is the middle of its interval, so it is never 0.
        if constexpr (is_single<Real>) {
            at.put(first,
                   minus_two_log((at(first).template as<Bits<Real>>() | 1U).template convert<Real>(), 32));
        } else {
            at.put(first, minus_two_log(one_to_two<Real, 24, 40>(at(second).template as<Bits<Real>>()) -
                                        (1 - 0x1p-41)));
        }
    });
    for_lanes<Real>(block, [=](auto at) {
        const auto bits = at(second).template as<Bits<Real>>();
        const auto sign = bits << (8 * sizeof(Real) - 1 - angle_bits) & bits_of(-Real{0});
        const auto radius = (sqrt(at(first)).template as<Bits<Real>>() ^ sign).template as<Real>();
        const auto angle = one_to_two<Real, 0, angle_bits>(bits) - Real{1.5};
        at.put(first, radius * cos_pi(angle));
        at.put(second, radius * sin_pi(angle));
    });
}

/// Fills `count` rows, rounded up to whole calls of Philox, with standard normals.
template <class Real>
DRIFTBACK_FUNCTION void normal_rows(Block block, Stream stream, std::uint32_t step, int count,
                                    Rows<Real> out) {
    for (int row = 0; row < count; row += normals_per_call) {
        // A GPU keeps the bits in its registers.
        alignas(16) Real held[normals_per_call * chains];
        const Rows<Real> work = one_lane ? Rows<Real>{held, chains} : out.from(row);
        bits_sweep(block, stream, step, row / normals_per_call, work);
        box_muller_sweep(block, work[0], work[1]);
        box_muller_sweep(block, work[2], work[3]);
        if constexpr (one_lane) {
            const Lanes<Real, chains> at{0};
            DRIFTBACK_UNROLL
            for (int k = 0; k < normals_per_call; ++k) at.put(out[row + k], at(work[k]));
        }
    }
}

/// The normals of a Brownian path. Steps are drawn in groups that use whole calls of Philox, so that no
/// bits go to waste; the counter holds the group's first step. With `split`, a power of two, that many steps
/// share out the normals of one step of a path with that many times the components.
class PathNoise {
public:
    PathNoise(Stream stream, int components, int split = 1)
        : stream_(stream),
          components_(components),
          split_bits_(std::countr_zero(static_cast<unsigned>(split))),
          group_(split * normals_per_call / std::gcd(normals_per_call, split * components)) {}

    DRIFTBACK_FUNCTION int group() const { return group_; }
    DRIFTBACK_FUNCTION int rows() const { return group_ * components_; }

    /// The normals of `step`. Unless `fresh`, the last call on `work` was for the step before.
    template <class Real>
    DRIFTBACK_FUNCTION Rows<Real> at(Block block, int step, bool fresh, Rows<Real> work) const {
        const int within = step & (group_ - 1);
        if (fresh || within == 0) normal_rows(block, stream_, (step - within) >> split_bits_, rows(), work);
        return work.from(within * components_);
    }

private:
    Stream stream_;
    int components_;
    int split_bits_;
    int group_;
};

}  // namespace driftback
