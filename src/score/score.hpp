#pragma once

#include <vector>

#include "model/mixture.hpp"

namespace driftback {

/// The score in use: the exact ∇log p_t for data `law`, plus a constant error.
struct Score {
    const Mixture* law = nullptr;
    std::vector<double> error;  // one number for each component

    /// Roughly the arithmetic operations of one evaluation for one particle.
    double cost() const {
        const double d = law->dimension();
        return static_cast<double>(law->modes()) * (16 + 3 * d + (law->rotated() ? 2 * d * d : 0));
    }
};

}  // namespace driftback
