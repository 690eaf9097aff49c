#pragma once

#include <vector>

#include "measure/estimate.hpp"
#include "parallel/communicator.hpp"
#include "sums/sums.hpp"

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
    /// Over this rank's `ids`. Powers are summed about `centre`, which must be a typical row and the same on
    /// all ranks.
    ColumnSums(IdRange ids, std::vector<double> centre);

    /// Each of the ids must come once.
    void add(Survivors rows) { sums_.add(rows); }

    /// Collective.
    ColumnMoments result(const Communicator& comm) const;

private:
    std::vector<double> centre_;
    PowerSums sums_;
};

}  // namespace driftback
