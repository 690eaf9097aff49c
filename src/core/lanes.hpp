#pragma once

// Work on the host that takes a few points at once, one to a lane.

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "core/pack.hpp"
#include "core/points.hpp"

namespace driftback {

/// The same on every processor, so that sums over lanes are too.
inline constexpr int point_lanes = 16;

using Lanes = Pack<double, point_lanes / register_lanes<double>>;
using LaneValues = std::array<double, point_lanes>;

inline LaneValues values_of(const Lanes& lanes) {
    return std::bit_cast<LaneValues>(lanes);
}

/// A few points, component by component.
class PointLanes {
public:
    explicit PointLanes(int dimension) : components_(dimension) {}

    /// Lanes beyond the rows repeat the last.
    void load(const Points& points, IdRange rows) {
        for (std::size_t c = 0; c < components_.size(); ++c) {
            LaneValues values;
            for (int lane = 0; lane < point_lanes; ++lane)
                values[lane] = points[rows.first + std::min<Count>(lane, rows.count - 1)][c];
            components_[c] = std::bit_cast<Lanes>(values);
        }
    }

    const Lanes& operator[](int c) const { return components_[c]; }

    /// To `Many` consecutive points, whose sums are independent chains of work.
    template <int Many>
    DRIFTBACK_INLINE std::array<Lanes, Many> squared_distances(const double* y) const {
        const std::size_t d = components_.size();
        std::array<Lanes, Many> sums;
        sums.fill(0.0);
        for (std::size_t c = 0; c < d; ++c) {
            DRIFTBACK_UNROLL
            for (int k = 0; k < Many; ++k) {
                const Lanes step = components_[c] - y[k * d + c];
                sums[k] = fma(step, step, sums[k]);
            }
        }
        return sums;
    }

    /// Calls `visit(row, squared distances)` for each of these rows in turn.
    template <class Visit>
    DRIFTBACK_INLINE void for_squared_distances(const Points& points, IdRange rows,
                                                const Visit& visit) const {
        constexpr int many = 4;
        Count row = rows.first;
        for (; row + many <= rows.end(); row += many) {
            const std::array<Lanes, many> squares = squared_distances<many>(points[row]);
            DRIFTBACK_UNROLL
            for (int k = 0; k < many; ++k) visit(row + k, squares[k]);
        }
        for (; row < rows.end(); ++row) visit(row, squared_distances<1>(points[row])[0]);
    }

private:
    std::vector<Lanes> components_;
};

}  // namespace driftback
