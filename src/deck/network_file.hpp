#pragma once

#include <functional>
#include <optional>
#include <string>

#include "deck/problem.hpp"
#include "io/weights.hpp"

namespace driftback {

/// The time's features from these texts. `fail` is given the cause if they cannot be read.
Exprs time_features_of(const TimeCode& code, const Sde& sde,
                       const std::function<void(const std::string&)>& fail);

/// The keys of a section that say how a network takes time, with `inputs` of them if that is known.
TimeCode read_time_code(Deck& deck, const std::string& section, std::optional<int> inputs);

/// A foreign network sees the data as they are.
ScoreNetwork blank_network(const Problem& problem, bool foreign);

/// A file of one network, with what all of ours record.
Weights own_weights(const std::string& kind, const Mlp& mlp, Scalar precision,
                    const std::vector<std::string>& names, const Units& units);

/// The file of the network that `[train]` made.
Weights score_weights(const Problem& problem, const ScoreNetwork& network);

/// From `score.path`: a file of ours, which must have been trained for this SDE and these units, or a foreign
/// one.
ScoreNetwork read_score_network(Deck& deck, const Problem& problem);

/// From `wgan.path`. It must have the data's columns.
Generator read_generator(Deck& deck, const Data& data);

/// For a deck with no `[data]`: the columns that its saved score or generator records, and a law that stands
/// in.
Data data_of_saved_model(const Deck& deck);

}  // namespace driftback
