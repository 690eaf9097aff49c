#pragma once

#include <optional>

#include "core/field.hpp"
#include "dynamics/dynamics.hpp"
#include "step_control/typical.hpp"

namespace driftback {

/// A scheme for a forward run, with what it needs to know of the equation.
struct SchemeChoice {
    Method method = Method::euler;
    Structure structure = {};
    std::function<LinearStep(double h)> linear_step = {};
    /// With fewer steps it is unstable, or so far off that it could seem to have converged.
    double least_steps = 1;

    void apply_to(Dynamics& dynamics) const;
};

/// The best scheme for the equation; or the one that is `wanted`, if the equation has the form that it needs.
std::optional<SchemeChoice> choose_scheme(const Sde& sde, const Domain& domain, const Typical& typical,
                                          Scalar precision, std::optional<Method> wanted = {});

}  // namespace driftback
