#pragma once

// Sums over the particles that a rank owns. They are made where kernels run, and only the totals reach the
// host. Terms are added in a fixed order within a bundle and exactly between bundles, so the bits do not
// depend on ranks, threads or the width of registers.

#include <vector>

#include "core/field.hpp"
#include "core/fixed_point.hpp"

namespace driftback {

/// The owned rows of `values`, which start at a bundle, but for those whose `exit_step` is not 0.
struct Survivors {
    const Field& values;
    const Field* exit_step = nullptr;
};

/// Column c is taken as (x − centre[c]) · factor[c].
struct Offsets {
    std::vector<double> centre;
    std::vector<double> factor;
};

/// The greatest x of each column, and then the greatest −x. They are −∞ if no row survives.
std::vector<double> extremes_of(Survivors rows);

/// For each bundle, the sums of the first four powers of each column in turn, and then its number of
/// survivors.
class PowerSums {
public:
    static constexpr int powers = 4;

    PowerSums(IdRange ids, const Offsets& offsets);

    /// Each of the ids must come once.
    void add(Survivors rows);

    /// The largest size of each sum in any bundle; infinite if one is NaN.
    std::vector<double> largest() const;
    /// Each sum over all bundles, in its own unit. One whose unit is NaN is left at 0.
    std::vector<Fixed> totals(const std::vector<double>& units) const;

private:
    IdRange ids_;
    int width_;  // of the table
    DeviceArray<double> centre_;
    DeviceArray<double> factor_;
    DeviceArray<double> table_;
};

/// Σ y_i y_j for the offsets y, as a lower triangle column by column, and then Σ y_i² y_j² likewise. No
/// offset may exceed 4 in size. Throws on a request to stop.
std::vector<Fixed> product_sums(Survivors rows, const Offsets& offsets);

/// How many particles have each `exit_step` from 1 to `steps`, after a 0.
std::vector<Count> exit_counts(const Field& exit_step, int steps);

}  // namespace driftback
