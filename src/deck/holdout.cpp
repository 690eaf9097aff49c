#include "deck/holdout.hpp"

#include <fmt/format.h>

#include <vector>

#include "io/text.hpp"

namespace driftback {

Holdout Holdout::of(const Deck& deck, const std::string& table_key) {
    const std::string share = section_of(table_key) + ".holdout";
    return {deck.contents(table_key), deck.count(deck.has(share + "_seed") ? share + "_seed" : "seed"),
            deck.number(share)};
}

void Holdout::record(Weights& file) const {
    file.set("table", table);
    file.set("holdout_seed", std::to_string(seed));
    file.set_list("holdout", std::vector{share});
}

void Holdout::require_unseen(const Deck& deck, const std::string& section, const Weights& file) const {
    if (share == 0 || file.text("table") != table) return;
    const std::string key = section + ".holdout";
    if (const double theirs = file.numbers("holdout", 1)[0]; share > theirs)
        deck.fail(key, fmt::format(
                           "must be at most {}, since the saved model was trained on the rest of this table",
                           theirs));
    if (const std::string& theirs = file.text("holdout_seed"); theirs != std::to_string(seed))
        deck.fail(key,
                  fmt::format("would hold out what the saved model was trained on, since the seed differs. "
                              "Set {}_seed = {}",
                              key, listed({theirs})));
}

}  // namespace driftback
