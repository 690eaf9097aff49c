#include "core/streams.hpp"

#include "core/philox.hpp"

namespace driftback {

double uniform(Stream stream, std::uint64_t id, std::uint32_t draw) {
    return uniform_at(stream, id, 0, draw);
}

}  // namespace driftback
