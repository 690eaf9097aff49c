#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "learn/noising.hpp"
#include "measure/estimate.hpp"
#include "score/score.hpp"

namespace driftback {

/// How well a network does on fresh samples, averaged evenly over the times from its least to T.
struct Assessment {
    /// The mean square error of the ε that it implies, for each component. Predicting nothing scores 1. From
    /// paths it is the implicit score-matching loss in standard deviations, on which predicting nothing
    /// scores 0.
    Estimate loss;
    double nothing = 1;
    /// The same for the score of a Gaussian that is fitted to each component.
    double gaussian = 0;
    /// J = ½ ∫ E (s − ∇log p)ᵀ a (s − ∇log p) dt, where the exact score is known.
    std::optional<Estimate> true_error = {};

    std::vector<double> times = {};
    std::vector<double> loss_by_time = {};
    std::vector<double> error_by_time = {};  // the integrand of J
};

/// Every rank computes all of it.
Assessment assess(const std::shared_ptr<const ScoreNetwork>& network, const Process& process,
                  const std::optional<LinearSde>& linear, const std::optional<ExactLaw>& exact);

}  // namespace driftback
