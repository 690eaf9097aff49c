#include "deck/coerce.hpp"

#include <fmt/core.h>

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
                return numbers(value);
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
        return inside && std::isfinite(x) ? Value{x} : throw refusal(value);
    }

    Value count(const Value& value) const {
        const double x = *number(value).as<double>();
        if (value.as<Count>() != nullptr) return value;
        return x == std::floor(x) && x <= 0x1p53 ? Value{static_cast<Count>(x)} : throw refusal(value);
    }

    Value numbers(const Value& value) const {
        const auto* list = value.as<Value::List>();
        if (list == nullptr) return number(value);
        if (list->empty()) throw refusal(value);
        Value::List items;
        for (const Value& item : *list) items.push_back(numbers(item));
        return {std::move(items)};
    }

    Value word(const Value& value) const {
        const auto* text = value.as<std::string>();
        if (text == nullptr || text->empty() || text->find('\0') != std::string::npos) throw refusal(value);
        if (key_.choices.empty()) return value;
        if (std::ranges::count(key_.choices, lower_case(*text)) > 0) return {lower_case(*text)};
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
