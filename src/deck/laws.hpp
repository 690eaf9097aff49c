#pragma once

#include <string>
#include <vector>

#include "deck/deck.hpp"
#include "deck/problem.hpp"
#include "io/table.hpp"
#include "metrics/reference.hpp"

namespace driftback {

/// From `[data]`.
Data read_data(Deck& deck);

/// What a sample of the data is measured against. It points into them.
std::unique_ptr<Reference> reference_of(const Data& data, const Confinement& walls, std::uint64_t seed);

/// Those of distances: the file's, or else standard deviations.
Units distance_units(const Data& data, const Reference& reference, bool standardize);

/// From the key `validation` of a section that trains. There is none unless the data are a table.
std::optional<Validation> read_validation(Deck& deck, const std::string& section, const Data& data);

/// From `[reverse.prior]`.
Data read_prior(Deck& deck, const Data& data);

/// The rows of the table at `key`, in their order and in the units of the SDE. It must have the data's
/// columns.
std::pair<Points, FileSummary> read_points(Deck& deck, const std::string& key, const Data& data);

/// Reads a table that the deck names at `key`, and records its contents there.
Table read_deck_table(Deck& deck, const std::string& key, const TableRequest& request);

/// A Gaussian, a mixture or a point, typed in `section`.
Mixture typed_law(Deck& deck, const std::string& section);

/// A key that holds one number for all components, or one for each.
std::vector<double> per_component(const Deck& deck, const std::string& key, int dimension);

}  // namespace driftback
