#pragma once

// Score error bounds W₂ (Kwon, Fan and Lee 2022). With c = (1 + η²)/2,
//     W₂(p₀, q₀) ≤ ∫ c g² I √b dt + I(T) W₂(p_T, q_T),      I(t) = exp ∫ (L_f + c g² L_s) dr.

#include <optional>
#include <string>
#include <vector>

#include "measure/estimate.hpp"
#include "model/sde.hpp"

namespace driftback {

/// g², if G = g(t) I.
std::optional<Expr> isotropic_noise(const Sde& sde);

/// What the theorem is made of, at times that rise.
struct BoundTerms {
    std::vector<double> times;
    Points b;  // E |s − ∇log p|², with a column for each independent batch
    std::vector<double> l_f;
    std::vector<double> l_s;
    double eta = 1;
    double start_distance = 0;  // W₂(p_T, q_T), or more
};

/// A positive number by its logarithm, with relative errors.
struct Logged {
    double log = 0;
    double error = 0;
    double step_error = 0;  // of the quadrature, from half as many times

    /// Otherwise the step error may be far too small.
    bool converged() const { return step_error < 0.02; }
    /// Withheld if it overflows.
    Estimate estimate() const;
};

struct Bounds {
    std::vector<double> log_i;
    std::vector<double> log_integrand;
    std::vector<double> log_bound;  // on W₂(p_t, q_t)
    Logged theorem;
    Logged corollary;
    Logged score_loss;
    double log_offset = 0;
    double log_i_step_error = 0;
};

Bounds bounds_of(const Sde& sde, const BoundTerms& terms);

/// What is known of the true W₂ from an ensemble.
struct MeasuredDistance {
    Distance w2;
    Distance gelbrich;
    bool gaussian = false;  // both laws are, so that Gelbrich's bound is W₂
    double step_error = 0;  // NaN if it is not known
    double trivial = 0;     // W₂ is at most this, by the second moments
};

/// "holds", "violated", "vacuous" or "unresolved".
std::string verdict_on(const Logged& bound, const MeasuredDistance& measured);

}  // namespace driftback
