#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "deck/schema.hpp"

namespace driftback {
namespace {

std::string range_in_words(const Key& key) {
    if (key.open) return fmt::format(" above {:g}", key.least);
    if (std::isinf(key.least)) return "";
    if (key.least == key.most) return fmt::format(" equal to {:g}", key.least);
    if (key.most > 1e18) return fmt::format(" from {:g} up", key.least);
    return fmt::format(" from {:g} to {:g}", key.least, key.most);
}

std::string table_of(const std::vector<Key>& keys) {
    const bool by_kind = std::ranges::any_of(keys, [](const Key& key) { return !key.kinds.empty(); });
    std::string table = by_kind ? "| key | kinds | value | default | meaning |\n|---|---|---|---|---|\n"
                                : "| key | value | default | meaning |\n|---|---|---|---|\n";
    for (const Key& key : keys) {
        const std::string kinds = by_kind ? fmt::format(" {} |", fmt::join(key.kinds, ", ")) : "";
        table += fmt::format("| `{}` |{} {} | {} | {} |\n", key.name.substr(key.name.rfind('.') + 1), kinds,
                             key.expectation(),
                             key.has_fixed_default() ? "`" + key.fallback + "`" : key.fallback, key.help);
    }
    return table;
}

}  // namespace

std::string Key::expectation() const {
    switch (type) {
        case KeyType::flag:
            return "true or false";
        case KeyType::count:
            return "a whole number" + range_in_words(*this);
        case KeyType::number:
            return "a number" + range_in_words(*this);
        case KeyType::numbers:
            return "a number or a list of numbers" + range_in_words(*this);
        case KeyType::bounds:
            return "a number or a list of numbers, which may be inf";
        case KeyType::formula:
            return "a formula";
        case KeyType::formulas:
            return "a formula or a list of formulas";
        case KeyType::named_formulas:
            return R"(a table of name = "formula")";
        case KeyType::nested_choices:
            return fmt::format("\"{}\", or a list of those", fmt::join(choices, "\" or \""));
        case KeyType::choice:
            return fmt::format("\"{}\"", fmt::join(choices, "\" or \""));
        case KeyType::number_or_choice:
            return fmt::format("a number{}, or \"{}\"", range_in_words(*this),
                               fmt::join(choices, "\" or \""));
        case KeyType::numbers_or_choice:
            return fmt::format("\"{}\", or a list of numbers", fmt::join(choices, "\" or \""));
        case KeyType::choices:
            return fmt::format("a list from \"{}\"", fmt::join(choices, "\", \""));
        case KeyType::texts:
            return "a list of names";
        case KeyType::text:
            return "a text";
        case KeyType::path:
            break;
    }
    return "a file's path";
}

std::string deck_reference() {
    std::string page =
        "# Deck reference\n\n"
        "`driftback keys` prints this page. A deck is TOML. Each stage runs if its section is present, in "
        "the "
        "order below.\n";
    for (const Section& section : schema()) {
        page += fmt::format("\n## {}\n\n{}\n\n",
                            section.name.empty() ? "Top level" : "`[" + section.name + "]`", section.help);
        page += section.name == "reverse.prior"
                    ? "It has the keys of `[data]`, but for `standardize` and those of the holdout.\n"
                    : table_of(section.keys);
    }
    return page;
}

}  // namespace driftback
