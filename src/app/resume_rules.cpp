#include "app/resume_rules.hpp"

#include <fmt/core.h>

#include <map>
#include <sstream>

#include "core/errors.hpp"
#include "io/snapshot.hpp"

namespace driftback {
namespace {

/// How far a run must have come for a section's keys to be fixed. Measures can start over, so they are fixed
/// only at the end, and the sections that are not here never are.
const std::map<std::string, int> fixed_from = {
    {"", 0},      {"data", 0},    {"sde", 0},           {"forward", 1},
    {"score", 2}, {"reverse", 2}, {"reverse.prior", 2}, {"measure", 4}};
const std::map<std::string, int> reached = {
    {"", 0}, {"forward", 1}, {"reverse", 2}, {"measure", 3}, {"finished", 4}};

}  // namespace

void require_same_problem(const Deck& deck, const std::string& earlier, const Path& source,
                          const std::string& stage) {
    std::string changes;
    for (const auto& [name, description] : deck.changes_since(Deck::parse(earlier, source))) {
        const auto fixed = fixed_from.find(fixed_from.contains(name) ? name : section_of(name));
        if (fixed != fixed_from.end() && fixed->second <= reached.at(stage)) changes += "\n  " + description;
    }
    if (changes.empty()) return;
    throw InputError(
        fmt::format("cannot resume, because the problem is not the one that {} records:{}\n"
                    "Pass --out for another folder, or --overwrite to start again",
                    source.string(), changes));
}

void require_same_problem(const Deck& deck, const RunFolder& folder) {
    if (!std::filesystem::exists(folder.deck())) return;
    std::ostringstream text;
    text << open_input(folder.deck(), Count{1} << 62).rdbuf();
    require_same_problem(deck, text.str(), folder.deck(),
                         std::filesystem::exists(folder.summary()) ? "finished" : "");
    for (const std::string stage : {"forward", "reverse"}) {
        const std::vector<Count> numbers = folder.numbers_in(stage);
        if (numbers.empty()) continue;
        const Path newest = folder.numbered(stage, numbers.back());
        require_same_problem(deck, SnapshotReader(newest).deck(), newest, stage);
    }
}

}  // namespace driftback
