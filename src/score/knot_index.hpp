#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "core/backend.hpp"
#include "core/device_array.hpp"

namespace driftback {

/// Finds a point among rising knots, mostly with one comparison. Its bins grow geometrically away from the
/// closest pair of knots, as graded cells do.
struct KnotSearch {
    const double* knots = nullptr;
    const int* guide = nullptr;  // for each bin, the last knot that lies in an earlier one
    int bins = 0;
    double origin = 0;
    double finest = 0;
    int shift = 0;
    std::int64_t first = 0;

    /// The bits of a number rise about as its logarithm does.
    DRIFTBACK_INLINE std::int64_t key_of(double x) const {
        const std::int64_t key = (std::bit_cast<std::int64_t>(std::abs(x - origin) + finest) -
                                  std::bit_cast<std::int64_t>(finest)) >>
                                 shift;
        return x < origin ? -key : key;
    }

    /// The last knot at or below x, but at least the first and at most the last but one.
    DRIFTBACK_INLINE int operator()(double x) const {
        const std::int64_t place = key_of(x) - first;
        const int bin = static_cast<int>(place > 0 ? (place < bins ? place : bins - 1) : 0);
        int low = guide[bin];
        int high = guide[bin + 1];
        while (high - low > 1) {
            const int middle = (low + high + 1) / 2;
            const bool above = knots[middle] <= x;
            low = above ? middle : low;
            high = above ? high : middle - 1;
        }
        return low + ((high - low) & -static_cast<int>(knots[high] <= x));
    }
};

/// It owns what its search points into.
class KnotIndex {
public:
    KnotIndex() = default;
    explicit KnotIndex(const std::vector<double>& knots) : knots_(to_device<double>("knots", knots)) {
        search_.finest = HUGE_VAL;
        for (std::size_t k = 1; k < knots.size(); ++k) {
            if (knots[k] - knots[k - 1] >= search_.finest) continue;
            search_.finest = knots[k] - knots[k - 1];
            search_.origin = knots[k - 1];
        }
        for (search_.shift = 24;
             search_.key_of(knots.back()) - search_.key_of(knots.front()) > 16 * std::ssize(knots);)
            ++search_.shift;
        search_.first = search_.key_of(knots.front());
        search_.bins = static_cast<int>(search_.key_of(knots.back()) - search_.first) + 1;
        std::vector<int> guide(search_.bins + 1);
        for (int bin = 0, last = 0; bin <= search_.bins; ++bin) {
            while (last + 2 < std::ssize(knots) && search_.key_of(knots[last + 1]) - search_.first < bin)
                ++last;
            guide[bin] = last;
        }
        guide_ = to_device<int>("guide to the knots", guide);
        search_.knots = knots_.data();
        search_.guide = guide_.data();
    }

    const KnotSearch& search() const { return search_; }

private:
    DeviceArray<double> knots_;
    DeviceArray<int> guide_;
    KnotSearch search_;
};

}  // namespace driftback
