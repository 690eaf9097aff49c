#pragma once

#include <cstdint>

namespace driftback {

/// Every use of random numbers. The value is part of the Philox counter: changing one changes results.
enum class Purpose : std::uint8_t {
    forward_start = 0,
    forward_noise = 1,
    reverse_start = 2,
    reverse_noise = 3,
    holdout = 4,
    measure_data = 5,   // draws of the data that the ensemble is compared with
    measure_floor = 6,  // draws that stand in for a perfect ensemble
    directions = 7,
    dither = 8,
    copy_probe = 9,
    start_check = 10,
};

/// Random numbers are a pure function of a stream, an id, a step and a draw. There is no state.
struct Stream {
    std::uint64_t seed = 0;
    Purpose purpose{};
};

/// A uniform number in (0, 1), for use on the host.
double uniform(Stream stream, std::uint64_t id, std::uint32_t draw = 0);

}  // namespace driftback
