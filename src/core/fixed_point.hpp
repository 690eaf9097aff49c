#pragma once

#include <cstdint>

#include "core/portable.hpp"

namespace driftback {

/// A multiple of 2⁻⁷⁶. Integer addition is associative, so sums of these do not depend on the order of their
/// terms.
using Fixed = __int128;

/// For a term of at most 2¹⁶ in size. A sum may reach 2⁵⁰.
DRIFTBACK_INLINE Fixed to_fixed(double term) {
    const auto high = static_cast<std::int64_t>(term * 0x1p24);
    const auto low = static_cast<std::int64_t>((term * 0x1p24 - static_cast<double>(high)) * 0x1p52);
    return static_cast<Fixed>(high) * (Fixed{1} << 52) + low;
}

inline double from_fixed(Fixed sum) {
    return static_cast<double>(sum) * 0x1p-76;
}

}  // namespace driftback
