#pragma once

#include <string>

#include "deck/deck.hpp"
#include "io/weights.hpp"

namespace driftback {

/// Which part of a table is held out. Under one seed, a smaller share is a part of a larger one.
struct Holdout {
    std::string table;  // its digest; nothing if there is no table
    Count seed = 0;
    double share = 0;

    /// From the keys beside that of a table, which must have been read.
    static Holdout of(const Deck& deck, const std::string& table_key);

    /// In the file of a model that is trained on the rest.
    void record(Weights& file) const;
    /// Refuses a model that was trained on what the deck's `section` holds out.
    void require_unseen(const Deck& deck, const std::string& section, const Weights& file) const;
};

}  // namespace driftback
