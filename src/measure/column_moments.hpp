#pragma once

#include <vector>

#include "core/field.hpp"
#include "measure/estimate.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

struct ColumnMoments {
    Count count = 0;
    std::vector<Estimate> mean;
    std::vector<Estimate> variance;
};

/// The mean and variance of each column of an ensemble, in one pass that is cheap enough to make often. The
/// same bits for any number of ranks and threads. A column that holds NaN or infinity gives NaN.
class ColumnSums {
public:
    /// Powers are summed about `centre`, which must be a typical row and the same on all ranks.
    explicit ColumnSums(std::vector<double> centre);

    /// Takes the owned rows of `values`, which are whole bundles, but for those whose `exit_step` is not 0.
    void add(const Field& values, const Field* exit_step);

    /// Collective.
    ColumnMoments result(const Communicator& comm) const;

private:
    std::vector<double> centre_;
    Points bundles_;  // for each, the sums of the first four powers of each column, and then its count
};

}  // namespace driftback
