#pragma once

#include <string>
#include <vector>

#include "dynamics/step.hpp"

namespace driftback {

enum class NoiseKind { additive, commutative, general };

NoiseKind noise_kind(const Sde& sde);

struct Orders {
    double strong;
    double weak;
};

struct Scheme {
    std::string name;
    /// The change of x in a step. Forming it first keeps small steps in float32.
    Exprs (*increment)(const Step& step);
    /// For each kind of noise that it takes, from additive on.
    std::vector<Orders> orders;
    double order_without_noise;
    int drifts;  // the evaluations in a step
};

const std::vector<Scheme>& schemes();
inline const Scheme& scheme_of(Method method) {
    return schemes().at(static_cast<std::size_t>(method));
}

/// How often the steps evaluate the drift, and so the score, for one particle.
Count drift_evaluations(const Dynamics& dynamics);

/// How many normals a step takes from the Brownian source.
int normals_per_step(const Dynamics& dynamics);

/// Whether the step's formulas hold matrices that were computed for the lengths of these very steps.
bool bakes_in_times(const Dynamics& dynamics);

/// The rate at which the error of a mean falls with the step. Both are infinite if there is no error.
struct WeakOrder {
    double expected;  // allowing for walls, rough coefficients and observables
    double highest;
};

WeakOrder weak_order(const Dynamics& dynamics);

}  // namespace driftback
