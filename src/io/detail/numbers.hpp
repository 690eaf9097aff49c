#pragma once

// Numbers as binary files hold them, in this machine's order of bytes.

#include <cmath>
#include <cstdint>
#include <cstring>

namespace driftback::detail {

template <class T>
T number_at(const char* bytes) {
    T number;
    std::memcpy(&number, bytes, sizeof number);
    return number;
}

/// IEEE's float16.
inline double half_at(const char* bytes) {
    const auto bits = number_at<std::uint16_t>(bytes);
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    const double size = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                        : exponent == 0 ? std::ldexp(fraction, -24)
                                        : std::ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 != 0 ? -size : size;
}

}  // namespace driftback::detail
