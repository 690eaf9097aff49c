#pragma once

#include <vector>

#include "core/field.hpp"
#include "model/mixture.hpp"
#include "model/units.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// Those of a sample are divided by n. Only an ensemble's have standard errors.
struct Moments {
    std::vector<double> mean;
    Points covariance;
    std::vector<double> mean_error;
    Points covariance_error;

    Moments in(const Units& units) &&;
};

/// Of the particles whose `exit_step` is 0, of which there must be some, or else of all. The same bits for
/// any number of ranks and threads. Collective.
Moments ensemble_moments(const Communicator& comm, const Field& position, const Field* exit_step = nullptr);

Moments moments_of(const Points& sample);
Moments moments_of(const Mixture& law);

}  // namespace driftback
