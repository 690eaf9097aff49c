#pragma once

#include <functional>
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
    /// The same for the score of a fitted Gaussian. It has a full covariance, but a diagonal one from paths
    /// or above 1024 dimensions.
    double gaussian = 0;
    /// J = ½ ∫ E (s − ∇log p)ᵀ a (s − ∇log p) dt, where the exact score is known.
    std::optional<Estimate> true_error = {};

    std::vector<double> times = {};
    std::vector<double> loss_by_time = {};
    std::vector<double> error_by_time = {};  // the integrand of J
};

/// Scores networks on one set of noised samples. Every rank computes all of it.
class Assessor {
public:
    /// On draws of the process's start. `like` has the size and the least time of the networks. The arguments
    /// must outlive it.
    Assessor(const Process& process, const std::optional<LinearSde>& linear, std::optional<ExactLaw> exact,
             const ScoreNetwork& like);
    /// On rows that training has not seen, whose own sampling error counts. The Gaussian is fitted to the
    /// process's start. It takes at most `pairs` pairs of samples at each time.
    Assessor(const Process& process, const std::optional<LinearSde>& linear, const Mixture& rows,
             const ScoreNetwork& like, Count pairs = 512);

    Assessment operator()(const ScoreNetwork& network) const;

private:
    /// At one time. Sample i comes from the pair i/2.
    struct Samples {
        Points x;
        Points target;
        Points true_score;
        std::vector<Frame> frames;
        std::vector<int> batches;  // of each pair
        std::vector<double> weights;
    };

    void prepare(const Process& process, const std::optional<LinearSde>& linear, const Mixture* rows,
                 double t_min, Count pairs);
    /// The loss of each batch, and at each time.
    std::vector<double> losses(const std::function<Points(int)>& score_at,
                               std::vector<double>& by_time) const;
    double gaussian_loss(const Process& process, const std::optional<LinearSde>& linear) const;
    double weight_of_time(int k) const;

    Exprs half_energy_;
    double span_ = 0;
    bool from_paths_ = false;
    int batches_ = 0;
    Assessment blank_;
    std::vector<Samples> samples_;
};

}  // namespace driftback
