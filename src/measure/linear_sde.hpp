#pragma once

#include <optional>
#include <vector>

#include "model/mixture.hpp"
#include "model/sde.hpp"

namespace driftback {

/// The spectral radius of |A|. It bounds A's eigenvalues, and unlike a norm it does not depend on the units
/// of the components.
double fastest_rate(const Points& a);

/// dX = (A X + b) dt + B dW, and its solution.
struct LinearSde {
    Points a;
    std::vector<double> shift;
    Points b;  // d rows

    int dimension() const { return a.dimension; }
    Sde as_sde(double t_end) const;
    LinearStep step(double h) const;
    /// The same with the responses to a force.
    LinearStep forced_step(double h) const;

    /// The law at time t of a start from `data`. It has the data's number of shapes, and always has axes.
    Mixture law_at(const Mixture& data, double t) const;
    /// A unit vector along which a mode of that law has no spread, if there is one.
    std::optional<std::vector<double>> flat_direction(const Mixture& data, double t) const;

    struct Stationary {
        std::vector<double> mean;
        Points covariance;                     // P, with A P + P Aᵀ = −B Bᵀ
        std::optional<Points> reverse_matrix;  // A + B Bᵀ P⁻¹, unless P is singular
    };
    /// Nothing unless every eigenvalue of A has a negative real part.
    std::optional<Stationary> stationary() const;
};

}  // namespace driftback
