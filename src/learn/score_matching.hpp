#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "learn/learner.hpp"
#include "learn/noising.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// λ(t) in the loss ∫ λ E |s − ∇log p(x_t given x₀)|² dt.
enum class Weighting {
    prediction,  // the squared error of what is predicted, uniform in √t
    variance,    // λ = v: that of ε, uniform in t
    g2,          // λ = g², which bounds KL
};

struct ScoreTraining {
    Training training;
    ScoreNetwork network;  // with its first weights, and no frames yet
    Weighting weighting{};
    Count ascent_steps = 0;  // in which the loss is raised
};

/// The times to train at, which rise and are equally likely.
std::vector<double> training_times(const ScoreTraining& settings, const Sde& sde, bool from_paths);

/// Denoising score matching. `network` has its frames. The arguments must outlive the learner.
std::unique_ptr<Learner> make_score_learner(const Communicator& comm, const ScoreTraining& settings,
                                            const ScoreNetwork& network, const Mixture& data,
                                            const Noising& noising);

}  // namespace driftback
