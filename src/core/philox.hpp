#pragma once

#include <cstdint>

#include "core/pack.hpp"
#include "core/streams.hpp"

namespace driftback {

/// Four 32-bit words, each in the low half of a 64-bit `Word` (a number or a pack).
/// The high halves hold rubbish: no step reads them, so none pays to clear them.
template <class Word>
struct PhiloxWords {
    Word w0, w1, w2, w3;
};

DRIFTBACK_INLINE std::uint64_t low_product(std::uint64_t a, std::uint32_t factor) {
    return (a & 0xFFFFFFFFU) * factor;
}

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw 2011).
template <class Word>
DRIFTBACK_INLINE PhiloxWords<Word> philox(PhiloxWords<Word> x, std::uint64_t key) {
    DRIFTBACK_UNROLL
    for (std::uint64_t round = 0; round < 10; ++round) {
        const Word p0 = low_product(x.w0, 0xD2511F53U);
        const Word p1 = low_product(x.w2, 0xCD9E8D57U);
        x.w0 = (p1 >> 32) ^ x.w1 ^ (key + round * 0x9E3779B9U);
        x.w1 = p1;
        x.w2 = (p0 >> 32) ^ x.w3 ^ ((key >> 32) + round * 0xBB67AE85U);
        x.w3 = p0;
    }
    return x;
}

/// The counter is id (64 bits), step (32), purpose (8) and draw (24); the key is the seed.
template <class Word>
DRIFTBACK_INLINE PhiloxWords<Word> random_words(Stream stream, const Word& id, std::uint32_t step,
                                                std::uint32_t draw) {
    const std::uint32_t last = static_cast<std::uint32_t>(stream.purpose) << 24 | draw;
    return philox(PhiloxWords<Word>{id, id >> 32, step, last}, stream.seed);
}

}  // namespace driftback
