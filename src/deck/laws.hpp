#pragma once

#include <string>
#include <vector>

#include "deck/deck.hpp"
#include "deck/problem.hpp"

namespace driftback {

/// From `[data]`.
Data read_data(Deck& deck);

/// From `[reverse.prior]`.
Data read_prior(Deck& deck, const Data& data);

/// A Gaussian, a mixture or a point, typed in `section`.
Mixture typed_law(Deck& deck, const std::string& section);

/// A key that holds one number for all components, or one for each.
std::vector<double> per_component(const Deck& deck, const std::string& key, int dimension);

}  // namespace driftback
