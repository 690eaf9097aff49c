#include "deck/coerce.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/errors.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

/// `a,b`, or `["a","b"]` after a shell has taken the quotes off.
Value split_names(std::string text) {
    if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
    std::vector<std::string> names;
    std::istringstream stream(text);
    for (std::string name; std::getline(stream >> std::ws, name, ',');) names.push_back(name);
    return list_of(names);
}

/// `[a, [b, f(c, d)]]` as lists of texts: an override after a shell has taken the quotes off.
Value split_nested(std::string_view text, int depth = 0) {
    text = text.substr(std::min(text.size(), text.find_first_not_of(' ')));
    text = text.substr(0, text.find_last_not_of(' ') + 1);
    if (depth == 4 || !text.starts_with('[') || !text.ends_with(']')) return {std::string(text)};
    Value::List items;
    int open = 0;
    for (std::size_t start = 1, at = 1; at < text.size(); ++at) {
        if (at + 1 == text.size() || (open == 0 && text[at] == ',')) {
            items.push_back(split_nested(text.substr(start, at - start), depth + 1));
            start = at + 1;
        }
        open += (text[at] == '(' || text[at] == '[' ? 1 : 0) - (text[at] == ')' || text[at] == ']' ? 1 : 0);
    }
    return {items};
}

class Coercion {
public:
    Coercion(const Key& key, const Document::Entry& entry) : key_(key), entry_(entry) {}

    Value whole() const {
        const Value& value = entry_.value;
        switch (key_.type) {
            case KeyType::flag:
                return value.as<bool>() != nullptr ? value : throw refusal(value);
            case KeyType::count:
                return count(value);
            case KeyType::number:
                return number(value);
            case KeyType::numbers:
            case KeyType::bounds:
                return nested(value, &Coercion::number);
            case KeyType::number_or_choice:
                return value.as<std::string>() != nullptr ? word(value) : number(value);
            case KeyType::numbers_or_choice:
                return value.as<std::string>() != nullptr ? word(value) : nested(value, &Coercion::number);
            case KeyType::formula:
            case KeyType::named_formulas:
                return formula(value);
            case KeyType::formulas:
                return nested(unquoted(), &Coercion::formula);
            case KeyType::nested_choices:
                return nested(unquoted(), &Coercion::word);
            case KeyType::choices:
            case KeyType::texts:
                return words(value);
            default:
                return word(entry_.typed ? Value{*entry_.typed} : value);
        }
    }

private:
    InputError refusal(const Value& value, const std::string& hint = "") const {
        const std::string text = to_toml(value);
        return InputError(fmt::format("{}: {} must be {}, not {}{}", entry_.origin, key_.name,
                                      key_.expectation(), text.size() <= 40 ? text : quote(text), hint));
    }

    Value number(const Value& value) const {
        const double x = value.number().value_or(NAN);
        const bool inside = key_.open ? x > key_.least && x < key_.most : x >= key_.least && x <= key_.most;
        return inside && (std::isfinite(x) || key_.type == KeyType::bounds) ? Value{x} : throw refusal(value);
    }

    Value count(const Value& value) const {
        const double x = *number(value).as<double>();
        if (value.as<Count>() != nullptr) return value;
        return x == std::floor(x) && x <= 0x1p53 ? Value{static_cast<Count>(x)} : throw refusal(value);
    }

    Value unquoted() const {
        if (!entry_.typed || entry_.value.as<std::string>() == nullptr) return entry_.value;
        const Value bare = split_nested("[" + *entry_.typed + "]");
        return bare.as<Value::List>()->size() == 1 ? bare.as<Value::List>()->front() : bare;
    }

    Value formula(const Value& value) const {
        return value.as<std::string>() != nullptr ? word(value) : number(value);
    }

    Value nested(const Value& value, Value (Coercion::*leaf)(const Value&) const) const {
        const auto* list = value.as<Value::List>();
        if (list == nullptr) return (this->*leaf)(value);
        if (list->empty()) throw refusal(value);
        Value::List items;
        for (const Value& item : *list) items.push_back(nested(item, leaf));
        return {std::move(items)};
    }

    Value word(const Value& value) const {
        const auto* text = value.as<std::string>();
        if (text == nullptr || text->empty() || text->contains('\0')) throw refusal(value);
        if (key_.choices.empty()) return value;
        if (std::ranges::contains(key_.choices, lower_case(*text))) return {lower_case(*text)};
        if (*text == "squaredcos_cap_v2") throw refusal(value, "; that schedule is 'cosine'");
        if (lower_case(*text) == "ddpm" && std::ranges::contains(key_.choices, "ddim"))
            throw refusal(value, "; DDPM is 'ddim' with eta = 1");
        throw refusal(value, key_.choices.size() > 2
                                 ? "; the nearest is " + quote(nearest_word(*text, key_.choices))
                                 : "");
    }

    Value words(const Value& value) const {
        const auto* list = value.as<Value::List>();
        const bool proper = list != nullptr && !list->empty() && list->front().as<std::string>() != nullptr;
        const Value all = proper         ? value
                          : entry_.typed ? split_names(*entry_.typed)
                                         : Value{Value::List{value}};
        Value::List items;
        for (const Value& item : *all.as<Value::List>()) items.push_back(word(item));
        return items.empty() ? throw refusal(value) : Value{items};
    }

    const Key& key_;
    const Document::Entry& entry_;
};

}  // namespace

Value coerce(const Key& key, const Document::Entry& entry) {
    return Coercion(key, entry).whole();
}

}  // namespace driftback
