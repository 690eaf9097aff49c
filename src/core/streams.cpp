#include "core/streams.hpp"

#include "core/philox.hpp"

namespace driftback {

double uniform(Stream stream, std::uint64_t id, std::uint32_t draw) {
    const auto x = random_words(stream, id, 0, draw);
    return (static_cast<double>(x.w1 << 32 >> 12 | (x.w0 & 0xFFFFFU)) + 0.5) * 0x1p-52;
}

}  // namespace driftback
