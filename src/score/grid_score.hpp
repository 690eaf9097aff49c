#pragma once

#include <algorithm>
#include <span>

#include "core/backend.hpp"
#include "core/block.hpp"
#include "core/device_array.hpp"
#include "score/knot_index.hpp"
#include "score/score.hpp"

namespace driftback {

/// Interpolates a ScoreTable linearly in space and time. Outside the box the score points inward, more
/// strongly with the distance.
template <class Real>
struct GridScoreSweep {
    struct Axis {
        int cells;
        bool periodic;
        Real lower;
        Real per_cell;  // 1/h
        Real pull;      // for each cell beyond the box
        // If the cells are graded: the lower wall, the centres, and the upper wall. A periodic axis has the
        // image of a centre in place of each wall.
        KnotSearch graded = {};
        bool singular[2] = {};
    };
    struct Moment {
        Count earlier;  // where the slice before the time starts
        Real share;     // of the slice after
    };

    static constexpr int registers = 128;

    int dimension = 0;
    Axis axes[3] = {};
    const float* values = nullptr;
    Count slice = 0;
    const Moment* moments = nullptr;

    DRIFTBACK_FUNCTION void operator()(Block block, int index, Rows<Real> x, Rows<Real> s, Rows<Real>) const {
        if (dimension == 1) return sweep<1>(block, moments[index], x, s);
        if (dimension == 2) return sweep<2>(block, moments[index], x, s);
        sweep<3>(block, moments[index], x, s);
    }

    /// Finds the first centre above x, counted from 0, and how far x is on the way to it. Returns the factor
    /// by which the score has grown between the last centre and x, toward a singular wall.
    DRIFTBACK_INLINE static Real locate(const Axis& axis, double x, int& above, Real& share) {
        above = axis.graded(x);
        const double* knots = axis.graded.knots + above;
        const double part = (x - knots[0]) / (knots[1] - knots[0]);
        share = static_cast<Real>(part > 0 ? (part < 1 ? part : 1) : 0);
        const bool lowest = axis.singular[0] && above == 0;
        if (!lowest && !(axis.singular[1] && above == axis.cells)) return 1;
        const double depth = lowest ? part : 1 - part;
        return static_cast<Real>(depth > 0 ? 1 / (depth > 1e-20 ? depth : 1e-20) : 1);
    }

    template <int D>
    DRIFTBACK_SWEEP void sweep(Block block, Moment moment, Rows<Real> x, Rows<Real> s) const {
        const float* earlier = values + moment.earlier;
        for (int lane = 0; lane < block.lanes; ++lane) {
            int corners[D][2];
            Real shares[D];
            Real beyond[D];
            Real growth[D];
            for (int a = 0; a < D; ++a) {
                const Axis& axis = axes[a];
                const auto size = static_cast<Real>(axis.cells);
                const Real place = (x[a][lane] - axis.lower) * axis.per_cell;
                const Real inside = place > 0 ? (place < size ? place : size) : 0;
                int above = static_cast<int>(inside + Real{0.5});
                beyond[a] = axis.periodic ? 0 : place - inside;
                shares[a] = inside + Real{0.5} - static_cast<Real>(above);
                growth[a] = axis.graded.bins > 0 ? locate(axis, x[a][lane], above, shares[a]) : 1;
                corners[a][0] = above > 0 ? above - 1 : (axis.periodic ? axis.cells - 1 : 0);
                corners[a][1] = above < axis.cells ? above : (axis.periodic ? 0 : axis.cells - 1);
            }
            Real sum[D] = {};
            DRIFTBACK_UNROLL
            for (int corner = 0; corner < 1 << D; ++corner) {
                Count cell = 0;
                Real weight = 1;
                for (int a = 0; a < D; ++a) {
                    const int side = corner >> a & 1;
                    cell = cell * axes[a].cells + corners[a][side];
                    weight *= side != 0 ? shares[a] : 1 - shares[a];
                }
                for (int a = 0; a < D; ++a) {
                    const Real before = earlier[cell * D + a];
                    sum[a] += weight * (before + moment.share * (earlier[slice + cell * D + a] - before));
                }
            }
            for (int a = 0; a < D; ++a) {
                s[a][lane] = beyond[a] == 0 ? growth[a] * sum[a]
                                            : std::copysign(sum[a], -beyond[a]) - axes[a].pull * beyond[a];
            }
        }
    }
};

/// A GPU gets a copy of the table, and a CPU reads the table itself.
template <class Real>
class GridScore {
public:
    explicit GridScore(std::shared_ptr<const ScoreTable> table) : table_(std::move(table)) {
        sweep_.dimension = static_cast<int>(table_->axes.size());
        for (int a = 0; a < sweep_.dimension; ++a) {
            const auto& [cells, lower, upper, periodic, centres, singular] = table_->axes[a];
            // That of a Gaussian with a twelfth of the box for its standard deviation.
            const double pull = 144 / (upper - lower) / cells;
            sweep_.axes[a] = {cells, periodic, static_cast<Real>(lower),
                              static_cast<Real>(cells / (upper - lower)), static_cast<Real>(pull)};
            if (centres.empty()) continue;
            std::vector<double> knots = {periodic ? centres.back() - (upper - lower) : lower};
            knots.insert(knots.end(), centres.begin(), centres.end());
            knots.push_back(periodic ? centres.front() + (upper - lower) : upper);
            knots_[a] = KnotIndex(knots);
            sweep_.axes[a].graded = knots_[a].search();
            std::ranges::copy(singular, sweep_.axes[a].singular);
        }
        sweep_.slice = std::ssize(table_->values) / std::ssize(table_->times);
        sweep_.values = table_->values.data();
        if (kernels_on_gpu()) {
            values_ = to_device<float>("score table", table_->values);
            sweep_.values = values_.data();
        }
    }

    ScoreNeeds needs() const { return {}; }

    GridScoreSweep<Real> at_times(std::span<const double> times) {
        const std::vector<double>& known = table_->times;
        std::vector<Moment> moments;
        for (const double t : times) {
            const auto after = std::upper_bound(known.begin() + 1, known.end() - 1, t);
            moments.push_back({(after - known.begin() - 1) * sweep_.slice,
                               static_cast<Real>((t - after[-1]) / (after[0] - after[-1]))});
        }
        moments_ = to_device<Moment>("score moments", moments);
        sweep_.moments = moments_.data();
        return sweep_;
    }

private:
    using Moment = typename GridScoreSweep<Real>::Moment;

    std::shared_ptr<const ScoreTable> table_;
    GridScoreSweep<Real> sweep_;
    DeviceArray<float> values_;
    std::array<KnotIndex, 3> knots_;
    DeviceArray<Moment> moments_;
};

}  // namespace driftback
