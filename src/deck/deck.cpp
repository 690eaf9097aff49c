#include "deck/deck.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>
#include <utility>

#include "core/errors.hpp"
#include "deck/coerce.hpp"
#include "io/text.hpp"
#include "io/text_file.hpp"

namespace driftback {
namespace {

constexpr Count most_deck_bytes = 100'000'000;
constexpr std::string_view contents_mark = "# contents of ";

std::string last_part(const std::string& key) {
    return key.substr(key.rfind('.') + 1);
}

std::vector<std::string> section_names() {
    std::vector<std::string> names;
    for (const Section& section : schema()) {
        if (!section.name.empty()) names.push_back(section.name);
    }
    return names;
}

/// Each once, in the order of the resolved deck.
std::vector<std::string> key_names(const Section& section) {
    std::vector<std::string> names;
    for (const Key& key : section.keys) {
        if (!std::ranges::contains(names, key.name)) names.push_back(key.name);
    }
    return names;
}

std::vector<std::string> all_key_names() {
    std::vector<std::string> names;
    for (const Section& section : schema()) std::ranges::copy(key_names(section), std::back_inserter(names));
    return names;
}

/// A key that is spelled right but stands in the wrong section is nearer than any misspelling.
std::string nearest_key(const std::string& key) {
    static const std::map<std::string, std::string, std::less<>> elsewhere = {
        {"T", "sde.t_end"},
        {"dt", "forward.steps"},
        {"num_train_timesteps", "sde.levels"},
        {"num_inference_steps", "reverse.steps"},
        {"timestep_spacing", "reverse.spacing"},
        {"beta_schedule", "sde.schedule"},
        {"prediction_type", "score.predict"}};
    if (const auto known = elsewhere.find(last_part(key)); known != elsewhere.end()) return known->second;
    std::vector<std::string> names = all_key_names();
    std::ranges::copy(section_names(), std::back_inserter(names));
    std::vector<std::string> misplaced;
    std::ranges::copy_if(names, std::back_inserter(misplaced),
                         [&](const std::string& name) { return last_part(name) == last_part(key); });
    return nearest_word(key, misplaced.empty() ? names : misplaced);
}

/// Whether the name is that of a table whose keys the user chooses, or lies within one.
bool in_free_table(const std::string& name) {
    return std::ranges::any_of(schema(), [&](const Section& section) {
        return std::ranges::any_of(section.keys, [&](const Key& key) {
            return key.type == KeyType::named_formulas && (name + ".").starts_with(key.name + ".");
        });
    });
}

bool collect(const Value& value, std::size_t depth, ArrayOf<Value>& array) {
    const auto* list = value.as<Value::List>();
    if (list == nullptr) {
        array.values.push_back(value);
        return depth == array.shape.size();
    }
    if (depth == array.shape.size() && array.values.empty()) array.shape.push_back(std::ssize(*list));
    return depth < array.shape.size() && array.shape[depth] == std::ssize(*list) &&
           std::ranges::all_of(*list, [&](const Value& item) { return collect(item, depth + 1, array); });
}

}  // namespace

Deck Deck::load(const Path& path, const std::vector<std::string>& overrides) {
    return parse(TextFile(path, most_deck_bytes).read_all(), path, overrides);
}

Deck Deck::parse(const std::string& text, const Path& path, const std::vector<std::string>& overrides) {
    Deck deck;
    deck.path_ = path;
    deck.document_ = Document::parse(text, path.string());
    if (text.starts_with(resolved_mark)) deck.add_former_choices();
    const std::vector<std::string> keys = all_key_names();
    for (const std::string& assignment : overrides) {
        deck.document_.apply_override(assignment);
        const std::string key = assignment.substr(0, assignment.find('='));
        if (key.size() + 1 == assignment.size() && !in_free_table(key) && !std::ranges::contains(keys, key) &&
            !std::ranges::contains(section_names(), key)) {
            throw InputError(fmt::format("override {}: unknown key; the nearest is {}", quote(assignment),
                                         quote(nearest_key(key))));
        }
    }
    deck.refuse_unknown_names();
    for (const char* name : {"output", "checkpoint"}) deck.document_.sections.emplace(name, path.string());
    if (deck.has("reverse") || deck.has("encode")) deck.document_.sections.emplace("score", path.string());
    if (deck.has("cnp")) deck.settle("cnp.tasks", {std::string(deck.has("cnp.path") ? "none" : "gp")});
    if (deck.has("score"))
        deck.settle("score.kind",
                    {std::string(deck.has("train") || deck.has("score.path") ? "network" : "exact")});
    for (const Section& section : schema()) {
        if (section.name.empty() || deck.has(section.name)) deck.resolve(section);
    }

    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line) && line.starts_with('#');) {
        if (!line.starts_with(contents_mark)) continue;
        const std::size_t colon = line.find(": ");
        deck.contents_[line.substr(contents_mark.size(), colon - contents_mark.size())] =
            line.substr(colon + 2);
    }
    return deck;
}

void Deck::add_former_choices() {
    for (const std::string section : {"data", "cnp"}) {
        const std::string share = section + ".holdout";
        if (!has(share) || has(share + "_by")) continue;
        settle(share + "_by", {std::string(value(share).number() > 0 ? "position" : "content")});
        for (const std::string learner : {"train", "wgan"}) {
            if (section == "data" && has(learner)) settle(learner + ".validation", {0.0});
        }
    }
}

void Deck::refuse_unknown_names() const {
    const std::vector<std::string> sections = section_names();
    const std::vector<std::string> keys = all_key_names();
    for (const auto& [name, origin] : document_.sections) {
        if (in_free_table(name)) continue;
        if (std::ranges::contains(keys, name)) fail(name, "takes a value, not a table");
        if (std::ranges::contains(sections, name)) continue;
        throw InputError(fmt::format("{}: unknown section {}; the nearest is [{}]", origin, quote(name),
                                     nearest_word(name, sections)));
    }
    for (const auto& [name, entry] : document_.entries) {
        if (std::ranges::contains(sections, name))
            fail(name, fmt::format("is a section: write [{}] and its keys", name));
        if (std::ranges::contains(keys, name) && in_free_table(name))
            fail(name, R"(must be a table, such as { name = "formula" })");
        if (std::ranges::contains(keys, name) || in_free_table(name)) continue;
        throw InputError(fmt::format("{}: unknown key {}; the nearest is {}", entry.origin, quote(name),
                                     quote(nearest_key(name))));
    }
}

void Deck::resolve(const Section& section) {
    std::string selector;
    std::string kind;
    std::vector<std::string> applicable;
    std::vector<const Key*> missing;
    for (const Key& key : section.keys) {
        if (!key.kinds.empty() && !std::ranges::contains(key.kinds, kind)) continue;
        applicable.push_back(key.name);
        if (key.type == KeyType::named_formulas) {
            for (const std::string& member : members(key.name)) {
                Document::Entry& entry = document_.entries.at(key.name + "." + member);
                if (member.empty() || member.contains('\0')) fail(key.name, "has an entry with no name");
                entry.value = coerce({key.name + "." + member, KeyType::formula, "", ""}, entry);
            }
            continue;
        }
        if (!has(key.name) && key.has_fixed_default()) {
            settle(key.name, Document::parse("value = " + key.fallback, "").entries.at("value").value);
        }
        if (!has(key.name)) {
            if (key.required()) missing.push_back(&key);
            continue;
        }
        Document::Entry& entry = document_.entries.at(key.name);
        entry.value = coerce(key, entry);
        if (key.type == KeyType::path) {
            entry.value = {std::filesystem::weakly_canonical(std::filesystem::absolute(path_).parent_path() /
                                                             text(key.name))
                               .string()};
        }
        if (const std::string last = last_part(key.name);
            last == "kind" || last == "sampler" || last == "tasks") {
            selector = last;
            kind = text(key.name);
        }
    }
    for (const std::string& name : key_names(section)) {
        if (!has(name) || kind.empty() || std::ranges::contains(applicable, name)) continue;
        std::vector<std::string> kinds;
        for (const Key& key : section.keys) {
            if (key.name == name) kinds.insert(kinds.end(), key.kinds.begin(), key.kinds.end());
        }
        fail(name, fmt::format("does not apply to {} = \"{}\"; the nearest key that does is {}. It is for {}",
                               selector, kind, quote(nearest_word(name, applicable)), listed(kinds)));
    }
    if (!missing.empty()) fail(missing[0]->name, "is missing; it must be " + missing[0]->expectation());
}

bool Deck::has(const std::string& name) const {
    return document_.entries.contains(name) || document_.sections.contains(name);
}

std::vector<std::string> Deck::texts(const std::string& key) const {
    std::vector<std::string> words;
    for (const Value& item : get<Value::List>(key)) words.push_back(*item.as<std::string>());
    return words;
}

ArrayOf<Value> Deck::items(const std::string& key) const {
    ArrayOf<Value> array;
    if (!collect(value(key), 0, array)) fail(key, "has rows of different lengths");
    return array;
}

Array Deck::numbers(const std::string& key) const {
    const ArrayOf<Value> all = items(key);
    Array array{all.shape, {}};
    for (const Value& item : all.values) array.values.push_back(*item.as<double>());
    return array;
}

std::vector<std::string> Deck::members(const std::string& key) const {
    std::vector<std::string> names;
    const auto& entries = document_.entries;
    for (auto entry = entries.lower_bound(key + ".");
         entry != entries.end() && entry->first.starts_with(key + "."); ++entry) {
        names.push_back(entry->first.substr(key.size() + 1));
    }
    return names;
}

std::optional<std::string> Deck::shown(const std::string& key) const {
    if (document_.entries.contains(key)) return driftback::to_toml(value(key));
    std::vector<std::string> pairs;
    for (const std::string& name : members(key)) {
        pairs.push_back(driftback::to_toml({name}) + " = " + driftback::to_toml(value(key + "." + name)));
    }
    return pairs.empty() ? std::nullopt : std::optional(fmt::format("{{ {} }}", fmt::join(pairs, ", ")));
}

void Deck::wrong_shape(const std::string& key, const std::string& wanted) const {
    const Shape shape = items(key).shape;
    const std::string found =
        shape.empty() ? "one entry"
                      : (shape == Shape{1} ? "1 entry" : fmt::format("{} entries", fmt::join(shape, " × ")));
    fail(key, fmt::format("has {}, but needs {}", found, wanted));
}

void Deck::settle(const std::string& key, Value value) {
    document_.entries.emplace(key, Document::Entry{std::move(value), "", {}});
}

void Deck::fail(const std::string& name, const std::string& cause) const {
    std::string origin = path_.string();
    for (const std::string& section : {section_of(name), name}) {
        if (document_.sections.contains(section)) origin = document_.sections.at(section);
    }
    const auto entry = document_.entries.find(name);
    if (entry != document_.entries.end() && !entry->second.origin.empty()) origin = entry->second.origin;
    const bool is_section = std::ranges::contains(section_names(), name);
    throw InputError(fmt::format("{}: {} {}", origin, is_section ? "[" + name + "]" : name, cause));
}

std::vector<std::string> Deck::settings_of(const std::string& name) const {
    std::vector<std::string> lines;
    for (const std::string& key : key_names(*std::ranges::find(schema(), name, &Section::name))) {
        if (const auto setting = shown(key))
            lines.push_back(fmt::format("{} = {}", last_part(key), *setting));
    }
    return lines;
}

std::string Deck::to_toml() const {
    std::string text = fmt::format("{}\n", resolved_mark);
    for (const auto& [key, digest] : contents_) {
        if (has(key)) text += fmt::format("{}{}: {}\n", contents_mark, key, digest);
    }
    for (const Section& section : schema()) {
        if (has(section.name)) text += fmt::format("\n[{}]\n", section.name);
        for (const std::string& line : settings_of(section.name)) text += line + "\n";
    }
    return text;
}

std::vector<Deck::Change> Deck::changes_since(const Deck& earlier) const {
    std::vector<Change> changes;
    for (const Section& section : schema()) {
        if (has(section.name) != earlier.has(section.name)) {
            changes.push_back({section.name, fmt::format("[{}] was {}", section.name,
                                                         has(section.name) ? "added" : "removed")});
            continue;
        }
        for (const std::string& key : key_names(section)) {
            const std::string before = earlier.shown(key).value_or("not set");
            const std::string now = shown(key).value_or("not set");
            if (has(key) && contents_.contains(key) && earlier.contents_.contains(key)) {
                if (contents_.at(key) == earlier.contents_.at(key)) continue;
                changes.push_back(
                    {key, fmt::format("the data read from {} ({}) have changed", text(key), key)});
            } else if (before != now) {
                const bool brief = before.size() + now.size() < 120;
                changes.push_back({key, brief ? fmt::format("{} was {} and is now {}", key, before, now)
                                              : key + " has changed"});
            }
        }
    }
    return changes;
}

}  // namespace driftback
