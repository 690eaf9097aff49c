#pragma once

#include <string>

#include "app/run_folder.hpp"
#include "deck/deck.hpp"

namespace driftback {

/// Throws an InputError that names every difference from the deck `earlier`, which `source` records, that
/// would change what was computed up to and in `stage`. An empty stage stands for none, and "finished" for
/// all.
void require_same_problem(const Deck& deck, const std::string& earlier, const Path& source,
                          const std::string& stage);

/// The same for all that a folder's deck, snapshots and summary record.
void require_same_problem(const Deck& deck, const RunFolder& folder);

/// A run that began with Euler's scheme, trailing steps or 0.2.0's default cells goes on with them if the
/// deck names none, whatever the default is. `earlier` is the run's resolved deck.
void keep_settled_defaults(Deck& deck, const Path& earlier);

}  // namespace driftback
