#pragma once

#include "app/stage.hpp"
#include "learn/process_scores.hpp"

namespace driftback {

/// Adds the scores to the summary, and their curves over the size of the context to the series.
void add_scores(const ProcessScores& scores, StageResult& result);

/// Adds to the series a few test tasks with their bands, if x has one component.
void add_examples(const NeuralProcess& model, const TaskSource& source, const ProcessLabels& labels,
                  Labelled& series);

/// Adds predictions.csv and predictions.h5.
void add_predictions(const NeuralProcess& model, const CnpSettings& settings, StageResult& result);

}  // namespace driftback
