#pragma once

#include <algorithm>
#include <cstdint>

namespace driftback {

using Count = std::int64_t;

/// Ranks own particles in bundles of this many consecutive ids. Sums and digests are formed bundle by
/// bundle, so that they cannot depend on who owns which.
inline constexpr Count bundle_size = 256;

constexpr Count ceil_div(Count a, Count b) {
    return (a + b - 1) / b;
}

/// The ids first, …, first + count − 1.
struct IdRange {
    Count first = 0;
    Count count = 0;

    Count end() const { return first + count; }
    IdRange overlap(IdRange other) const {
        const Count start = std::max(first, other.first);
        return {start, std::max<Count>(0, std::min(end(), other.end()) - start)};
    }
};

/// Part `index` of 0, …, total − 1 cut into `parts` nearly equal ranges.
inline IdRange even_part(Count total, Count index, Count parts) {
    const Count size = total / parts;
    const Count larger = total % parts;
    return {index * size + std::min(index, larger), size + (index < larger ? 1 : 0)};
}

/// Calls `visit` on consecutive pieces of `range`, each of at most `size` ids.
template <class Visit>
void for_pieces(IdRange range, Count size, const Visit& visit) {
    for (Count first = range.first; first < range.end(); first += size) {
        visit(IdRange{first, std::min(size, range.end() - first)});
    }
}

}  // namespace driftback
