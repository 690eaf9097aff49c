#pragma once

#include <cmath>
#include <numbers>

#include "dynamics/dynamics.hpp"

namespace driftback {

inline Mixture ring(int modes, int dimension) {
    Mixture law = centred_gaussian(dimension, 0.01);
    law.weights.assign(modes, 1.0 / modes);
    law.means = Points(modes, dimension);
    for (int k = 0; k < modes; ++k) {
        law.means[k][0] = 2 * std::cos(2 * std::numbers::pi * k / modes);
        law.means[k][1] = 2 * std::sin(2 * std::numbers::pi * k / modes);
    }
    return law;
}

/// Euler's steps of `vp`, from the law or back to it with its exact score.
inline Dynamics preset(const Mixture& law, int steps, bool reverse) {
    const int d = law.dimension();
    if (!reverse) return {preset_sde({}, d), even_times(0, 1, steps)};
    return {reversed(preset_sde({}, d), score_call(d), 1), even_times(1, 0, steps), 1, Method::euler,
            ExactLaw{&law, Preset{}}};
}

}  // namespace driftback
