#pragma once

#include <vector>

#include "core/points.hpp"
#include "model/mixture.hpp"

namespace driftback {

/// How the coordinates that the SDE works in map to the user's: user = shift + scale · model.
/// A constant column has scale 0, so it comes back exactly.
struct Units {
    std::vector<double> shift;
    std::vector<double> scale;

    static Units identity(int dimension);
    /// The mean and standard deviation of each column.
    static Units standardising(const Cloud& cloud);
    static Units standardising(const Points& sample);

    void to_user(Points& points) const;
    void to_model(Points& points) const;
    /// For a mixture whose covariances are diagonal, or with one scale for all components.
    Mixture to_model(Mixture law) const;

    /// Whether positions in the user's units keep their detail in float32.
    bool fit_float32() const;
};

}  // namespace driftback
