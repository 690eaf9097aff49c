#pragma once

// Between separated modes, nearly all of W₂'s floor is the chance count of points in each mode. So the counts
// and the shapes are measured apart. Each particle is given a mode, drawn from its posterior p(k | x).

#include <vector>

#include "measure/estimate.hpp"
#include "metrics/comparison.hpp"

namespace driftback {

struct ModeShares {
    std::vector<double> expected;
    std::vector<Estimate> found;
    Count points = 0;
    /// The modes whose count chance does not explain, the worst first.
    std::vector<Count> off = {};
    /// The worst count's standard errors over the test's critical value.
    double strength = 0;
    /// The least change in the share of the heaviest mode that the test sees.
    double resolution = 0;
};

/// The data must be a mixture.
ModeShares mode_shares(const Comparison& comparison);

/// The root mean square over the sample's modes of W₂ between each and that mode of the data. Each is the
/// best of three lower bounds, which is exact if the sample's mode is Gaussian, or is distorted along its
/// axes or along rays from its centre.
Distance wasserstein_within_modes(const Comparison& comparison);

}  // namespace driftback
