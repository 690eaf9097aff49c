#pragma once

#include <vector>

#include "core/points.hpp"

namespace driftback {

/// A symmetric matrix as Σ values[j] · axes[j] axes[j]ᵀ, with the values rising.
struct Spectrum {
    std::vector<double> values;
    Points axes;
};

Spectrum spectrum_of(const Points& symmetric);
std::vector<double> eigenvalues_of(const Points& symmetric);

Points transposed(const Points& matrix);

/// The scalar product of each of `rows` with each of `others`: rows · othersᵀ.
Points scalar_products(const Points& rows, const Points& others);

}  // namespace driftback
