#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/ids.hpp"

namespace driftback {

/// A TOML value. Those that no key takes, such as dates, are empty.
struct Value {
    using List = std::vector<Value>;
    std::variant<std::monostate, bool, Count, double, std::string, List> data;

    template <class T>
    const T* as() const {
        return std::get_if<T>(&data);
    }
    /// An integer or a float.
    std::optional<double> number() const;

    bool operator==(const Value&) const = default;
};

std::string to_toml(const Value& value);
Value list_of(const std::vector<std::string>& texts);

/// A document's keys under their dotted names, each with the place that it came from.
struct Document {
    struct Entry {
        Value value;
        std::string origin;
        std::optional<std::string> typed;  // an override's text, which may be a string with no quotes
    };

    std::map<std::string, Entry> entries;
    std::map<std::string, std::string> sections;  // the origin of each

    /// Throws an InputError with the line if the text is not TOML.
    static Document parse(const std::string& text, const std::string& name);
    /// Applies `key=value`, or removes a key or section with `key=`.
    void apply_override(const std::string& assignment);
};

/// The part of a dotted key before its last dot.
std::string section_of(const std::string& key);

}  // namespace driftback
