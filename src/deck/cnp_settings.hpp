#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "deck/file_summary.hpp"
#include "deck/holdout.hpp"
#include "learn/path_tasks.hpp"
#include "learn/process_learner.hpp"

namespace driftback {

/// What a model's file says besides its networks.
struct ProcessLabels {
    std::vector<std::string> x;
    std::vector<std::string> y;
    std::string series = {};  // the column, for a model of a table
    int most_context = 0;
    double y_reach = 5;  // how far y went in training, in its standard deviations from the mean
    Holdout holdout = {};
};

/// Predictions that a deck asks for: a task for each series, whose targets have no y.
struct PredictionRequest {
    std::vector<Task> tasks;
    std::vector<std::string> series;  // none if the tables have no such column
    /// The rows of the result: for each, a task and one of its targets.
    std::vector<std::pair<int, Count>> rows;
};

struct CnpSettings {
    std::variant<std::monostate, GaussianProcess, PathObservation, SeriesTable> tasks;
    TaskSizes sizes;
    Count test_tasks = 0;
    ProcessLabels labels;
    Training training;
    Aggregate aggregate{};
    double least_deviation = 0;
    std::optional<NeuralProcess> saved;  // in place of training
    std::optional<PredictionRequest> request;
    std::vector<std::string> notes;
    std::vector<FileSummary> files;
    std::vector<std::string> dates;  // the x that its tables give as dates

    bool is_date(std::size_t c) const { return std::ranges::contains(dates, labels.x[c]); }
};

/// The contents of a model's file.
std::string process_file(const NeuralProcess& model, const ProcessLabels& labels);
/// `scored` is the holdout of the table that it is to be scored on.
std::pair<NeuralProcess, ProcessLabels> read_process_file(Deck& deck, const Holdout& scored);

/// From `cnp.context` and `cnp.targets`, for a model that knows x and y in these units. It adds to the
/// settings' notes.
PredictionRequest read_request(Deck& deck, CnpSettings& settings, const Units& x_units, const Units& y_units);

}  // namespace driftback
