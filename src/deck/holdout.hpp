#pragma once

#include <memory>
#include <string>
#include <vector>

#include "deck/deck.hpp"
#include "io/weights.hpp"

namespace driftback {

/// Which part of a table is held out. Under one seed, a smaller share is a part of a larger one.
struct Holdout {
    std::string table;  // its digest; nothing if there is no table
    /// The hashes of its rows, rising. A model records the least of them, which recognise the table after it
    /// has been sorted or edited (a MinHash sketch).
    std::shared_ptr<const std::vector<double>> rows;
    Count seed = 0;
    double share = 0;
    bool by_position = false;  // or else by content

    /// From the keys beside that of a table, which has been read as `cloud`. Unless the deck says how rows
    /// are chosen, that is as for its saved model.
    static Holdout of(Deck& deck, const std::string& table_key, const Cloud& cloud);

    /// In the file of a model that is trained on the rest.
    void record(Weights& file) const;
    /// Refuses a model that was trained on what the deck's `section` holds out. `same_moments` says that the
    /// model's table had this one's mean and deviation, and so its rows.
    void require_unseen(const Deck& deck, const std::string& section, const Weights& file,
                        bool same_moments = false) const;
};

}  // namespace driftback
