#pragma once

#include <limits>
#include <string>
#include <vector>

namespace driftback {

enum class KeyType {
    flag,
    count,
    number,
    numbers,
    bounds,  // numbers that may be infinite
    choice,
    choices,
    number_or_choice,
    numbers_or_choice,
    nested_choices,
    text,
    texts,
    path,
    formula,
    formulas,
    named_formulas,  // a table whose keys the user chooses
};

/// A key of the deck. Validation, the resolved deck and the reference page all come from this.
struct Key {
    std::string name;  // dotted
    KeyType type;
    std::string fallback;  // the default as TOML; or `required`; or in brackets, how it is chosen; or none
    std::string help;
    double least = -std::numeric_limits<double>::infinity();
    double most = std::numeric_limits<double>::infinity();
    bool open = false;  // whether the bounds themselves are excluded
    std::vector<std::string> choices = {};
    /// The values that it applies to, of its section's `kind`, `sampler` or `tasks`. None means all.
    std::vector<std::string> kinds = {};

    bool required() const { return fallback == "required"; }
    bool has_fixed_default() const { return !fallback.empty() && !required() && fallback[0] != '('; }
    /// What a value must be, in words.
    std::string expectation() const;
};

struct Section {
    std::string name;
    std::string help;
    std::vector<Key> keys;
};

/// The top level, whose name is empty, and then every section in the order of the resolved deck.
const std::vector<Section>& schema();

/// The manual's page on the keys, in Markdown.
std::string deck_reference();

}  // namespace driftback
