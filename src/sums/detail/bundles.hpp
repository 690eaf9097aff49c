#pragma once

#include <vector>

#include "core/launch.hpp"
#include "sums/sums.hpp"

namespace driftback::detail {

/// Survivors, as a kernel reads them.
template <class Real>
struct Bundles {
    const Real* values;
    const Real* exit_step;  // or null
    Count rows;
    int width;

    explicit Bundles(Survivors from)
        : values(from.values.device_row<Real>(from.values.owned().first)),
          exit_step(from.exit_step != nullptr ? from.exit_step->device_row<Real>(from.values.owned().first)
                                              : nullptr),
          rows(from.values.owned().count),
          width(from.values.width()) {}

    Count count() const { return ceil_div(rows, bundle_size); }

    DRIFTBACK_INLINE bool survives(Count row) const {
        return row < rows && (exit_step == nullptr || exit_step[row] == 0);
    }
    DRIFTBACK_INLINE double at(Count row, int column) const { return values[row * width + column]; }
};

/// Brings rows of `width` partial results to the host, and combines them into one.
template <class T, class Combine>
std::vector<T> combine_parts(const DeviceArray<T>& parts, Count width, T start, const Combine& combine) {
    std::vector<T> all = parts.to_host();
    all.resize(std::max(parts.size(), width), start);
    for (Count first = width; first < parts.size(); first += width) {
        for (Count k = 0; k < width; ++k) all[k] = combine(all[k], all[first + k]);
    }
    all.resize(width);
    return all;
}

}  // namespace driftback::detail
