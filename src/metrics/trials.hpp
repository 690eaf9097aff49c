#pragma once

// A statistic of two samples becomes a distance with an error, a floor and a test. The floor and the test
// come from the same statistic on what a perfect sampler would give.

#include <functional>
#include <optional>
#include <vector>

#include "measure/estimate.hpp"
#include "metrics/comparison.hpp"

namespace driftback {

/// One evaluation of a statistic.
struct Trial {
    const Communicator& group;  // its ranks all hold the same points
    int index;                  // no two trials of a measure share one
    Points p;
    Points q;
};

struct Experiment {
    Sizes sizes;
    /// One distance or several.
    std::function<std::vector<double>(Trial&)> statistic;
    /// Roughly the nanoseconds of a trial on one core, which decides how many there are.
    double cost = 0;
    /// Whether a lower value always means a better sampler. Otherwise there is no test.
    bool decides = true;
    /// The statistic uses all ranks of its group and all threads. Otherwise threads take a trial each.
    bool collective = false;
    /// The points come in the sample's own units, and not in the comparison's.
    bool raw = false;
    /// In place of the data's points, for a trial and a size.
    std::function<Points(int, Count)> partner = {};
    /// In place of the batches, a value with the sampling error of one batch.
    std::optional<double> value = {};
};

/// Samples of fewer rows are not measured.
inline constexpr Count fewest_rows = 4;

/// Equal batches of at most `most_points` a side, which use every row unless there are too many.
Sizes batches_of(const Comparison& comparison, Count most_points, int most_batches = 32);

/// The root mean square over the batches of each of the statistic's distances.
std::vector<Distance> distances_from(const Comparison& comparison, const Experiment& experiment);

/// Of these, the one that fails its test most clearly or, if none does, the one that is resolved worst.
Distance most_telling(const std::vector<Distance>& distances);

}  // namespace driftback
