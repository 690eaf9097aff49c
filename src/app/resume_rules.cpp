#include "app/resume_rules.hpp"

#include <fmt/format.h>

#include <map>

#include "core/errors.hpp"
#include "io/file_list.hpp"
#include "io/snapshot.hpp"
#include "io/text_file.hpp"

namespace driftback {
namespace {

/// The stages in their order, each with the sections whose keys are fixed once a run has reached it. Measures
/// can start over, so they are fixed only at the end, and the sections that are not here never are.
const std::vector<std::pair<std::string, std::vector<std::string>>> milestones = {
    {"", {"", "data", "sde", "domain"}},
    {"forward", {"forward"}},
    {"fokker_planck", {"fokker_planck"}},
    {"train", {"train"}},
    {"encode", {"encode"}},
    {"reverse", {"score", "reverse", "reverse.prior"}},
    {"wgan", {"wgan"}},
    {"measure", {}},
    {"measure_wgan", {"measure"}},
    {"bound", {"bound", "measure"}},
    {"cnp", {"cnp", "measure"}},
    {"finished", {"measure"}}};

bool is_fixed(const std::string& section, const std::string& reached, const Deck& earlier) {
    for (const auto& [stage, sections] : milestones) {
        const bool encoded_with =
            stage == "encode" && earlier.has("encode") && (section == "score" || section == "reverse.prior");
        if (encoded_with || std::ranges::contains(sections, section)) return true;
        if (stage == reached) break;
    }
    return false;
}

}  // namespace

void require_same_problem(const Deck& deck, const std::string& earlier, const Path& source,
                          const std::string& stage) {
    std::string changes;
    const Deck before = Deck::parse(earlier, source);
    for (const auto& [name, description] : deck.changes_since(before)) {
        const bool is_section = std::ranges::contains(schema(), name, &Section::name);
        if (is_fixed(is_section ? name : section_of(name), stage, before)) changes += "\n  " + description;
    }
    if (changes.empty()) return;
    throw InputError(
        fmt::format("cannot resume, because the problem is not the one that {} records:{}\n"
                    "Pass --out for another folder, or --overwrite to start again",
                    source.string(), changes));
}

void keep_settled_defaults(Deck& deck, const Path& earlier) {
    // The folder refuses any other file of that name, and says why.
    if (!is_resolved_deck(earlier) || FileList(earlier.parent_path()).has_changed(earlier)) return;
    const Deck before = Deck::load(earlier);
    const std::map<std::string, Value> defaults = {
        {"forward.method", {std::string("euler")}},
        {"reverse.spacing", {std::string("trailing")}},
        {"data.holdout_by", {std::string("position")}},
        {"cnp.holdout_by", {std::string("position")}},
        {"train.validation", {0.0}},
        {"wgan.validation", {0.0}},
        {"measure.metrics", list_of({"w2", "sliced_w2", "gelbrich", "kl"})}};
    for (const auto& [name, former] : defaults) {
        if (deck.has(section_of(name)) && before.has(name) && to_toml(before.value(name)) == to_toml(former))
            deck.settle(name, former);
    }
    if (deck.has("data.path") && before.has("data.columns"))
        deck.settle("data.columns", before.value("data.columns"));
    const std::string key = "fokker_planck.cells";
    const double cells = before.has(key) ? before.value(key).number().value_or(0) : 0;
    if (deck.has("fokker_planck") && (cells == 2048 || cells == 256 || cells == 64))
        deck.settle(key, before.value(key));
}

void require_same_problem(const Deck& deck, const RunFolder& folder) {
    if (folder.owns(folder.deck())) {
        require_same_problem(deck, TextFile(folder.deck(), Count{1} << 62).read_all(), folder.deck(),
                             folder.owns(folder.summary()) ? "finished" : "");
    }
    for (const auto& [stage, sections] : milestones) {
        std::vector<Count> numbers = stage.empty() ? std::vector<Count>() : numbers_in(folder.path() / stage);
        while (!numbers.empty() && !folder.has_snapshot(folder.numbered(stage, numbers.back())))
            numbers.pop_back();
        if (numbers.empty()) continue;
        const Path newest = folder.numbered(stage, numbers.back());
        require_same_problem(deck, deck_in(newest), newest, stage);
    }
}

}  // namespace driftback
