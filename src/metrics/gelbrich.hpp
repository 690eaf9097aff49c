#pragma once

#include "measure/estimate.hpp"
#include "measure/moments.hpp"
#include "metrics/comparison.hpp"

namespace driftback {

/// Gelbrich's lower bound on W₂ from a law p, which is exact between Gaussians:
///     W₂² ≥ |μ_p − μ_q|² + tr(Σ_p + Σ_q − 2 (Σ_p^½ Σ_q Σ_p^½)^½).
class Gelbrich {
public:
    explicit Gelbrich(const Moments& p);
    double operator()(const Moments& q) const;

private:
    std::vector<double> mean_;
    double trace_ = 0;
    Points root_;  // R with Rᵀ R = Σ_p / tr Σ_p
};

/// The bound between the whole ensemble and a mixture's exact moments, or else between samples.
Distance gelbrich_bound(const Comparison& comparison);

}  // namespace driftback
