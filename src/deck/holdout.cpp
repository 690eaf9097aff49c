#include "deck/holdout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "io/text.hpp"
#include "metrics/sorting.hpp"
#include "model/row_split.hpp"

namespace driftback {
namespace {

constexpr Count sketched_rows = 64;

const char* name_of_choice(bool by_position) {
    return by_position ? "position" : "content";
}

}  // namespace

Holdout Holdout::of(Deck& deck, const std::string& table_key, const Cloud& cloud) {
    const std::string section = section_of(table_key);
    const std::string share = section + ".holdout";
    std::vector<double> rows(cloud.points.size());
    for (Count i = 0; i < std::ssize(rows); ++i)  // 52 bits of it, which a double holds
        rows[i] = static_cast<double>(content_of({cloud.points[i], cloud.points[i + 1]}) >> 12);
    sort_numbers(rows);
    rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
    Holdout holdout{deck.contents(table_key), std::make_shared<const std::vector<double>>(std::move(rows)),
                    deck.count(deck.has(share + "_seed") ? share + "_seed" : "seed"), deck.number(share)};
    for (const char* key :
         section == "cnp" ? std::vector{"cnp.path"} : std::vector{"score.path", "wgan.path"}) {
        if (!deck.has(key) || holdout.share == 0) continue;
        const Weights model(Path(deck.text(key)));
        if (model.is_own() && model.text("table") == holdout.table)
            deck.settle(share + "_by", {std::string(name_of_choice(model.text("holdout_by") == "position"))});
    }
    deck.settle(share + "_by", {std::string("content")});
    holdout.by_position = deck.text(share + "_by") == "position";
    return holdout;
}

void Holdout::record(Weights& file) const {
    file.set("table", table);
    std::vector<double> sketch;
    if (rows) sketch.assign(rows->begin(), rows->begin() + std::min(sketched_rows, std::ssize(*rows)));
    file.set_list("table_rows", sketch);
    file.set("holdout_seed", std::to_string(seed));
    file.set("holdout_by", name_of_choice(by_position));
    file.set_list("holdout", std::vector{share});
}

void Holdout::require_unseen(const Deck& deck, const std::string& section, const Weights& file,
                             bool same_moments) const {
    const bool in_order = file.text("table") == table;
    if (share == 0) return;
    const std::vector<double> sketch = file.numbers("table_rows");
    const Count shared =
        std::ranges::count_if(sketch, [&](double row) { return std::ranges::binary_search(*rows, row); });
    if (!in_order && !same_moments && 8 * shared <= std::ssize(sketch)) return;
    const std::string key = section + ".holdout";
    if (file.text("table") == Weights::unknown_table)
        deck.fail(key,
                  "cannot be used with this saved model, which does not record the rows that it has seen");
    if (const double theirs = file.numbers("holdout", 1)[0]; share > theirs)
        deck.fail(key, fmt::format(
                           "must be at most {}, since the saved model was trained on the rest of this table",
                           theirs));
    const std::string seen = "would hold out what the saved model was trained on";
    if (const std::string& theirs = file.text("holdout_seed"); theirs != std::to_string(seed))
        deck.fail(key,
                  fmt::format("{}, since the seed differs. Set {}_seed = {}", seen, key, listed({theirs})));
    const bool theirs_by_position = file.text("holdout_by") == "position";
    if (theirs_by_position && !in_order)
        deck.fail(
            key,
            seen + ": its rows were held out by position, and they have changed or are in another order");
    if (theirs_by_position != by_position)
        deck.fail(key, fmt::format("{}. Set {}_by = \"{}\"", seen, key, name_of_choice(theirs_by_position)));
}

}  // namespace driftback
