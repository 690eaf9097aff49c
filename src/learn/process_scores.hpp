#pragma once

#include <optional>
#include <vector>

#include "learn/neural_process.hpp"
#include "measure/estimate.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// A predictor's scores for each target point, averaged first within each task. Errors come from the spread
/// among groups of tasks.
struct BandScores {
    Estimate log_likelihood;
    Estimate rmse;
    Estimate coverage;  // of the band of ± 1.96 standard deviations
    // For each size of context from 1 up; NaN where no task had it.
    std::vector<double> log_likelihood_by_context;
    std::vector<double> rmse_by_context;
};

struct ProcessScores {
    BandScores model;
    /// It ignores the context: the exact prior, or else a Gaussian with the mean and variance of all training
    /// data.
    BandScores prior;
    std::optional<BandScores> oracle;
};

/// The mean over a task's targets.
double log_likelihood_of(const Task& task, const Band& band);

/// On so many test tasks. Collective.
ProcessScores score_process(const Communicator& comm, const NeuralProcess& model, const TaskSource& source,
                            Count tasks);

}  // namespace driftback
