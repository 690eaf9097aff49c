#pragma once

#include <map>
#include <string>
#include <vector>

#include <algorithm>
#include "deck/schema.hpp"
#include "deck/value.hpp"
#include "io/files.hpp"

namespace driftback {

using Shape = std::vector<Count>;

/// Nested lists with no ragged rows. A lone value has an empty shape.
template <class T>
struct ArrayOf {
    Shape shape;
    std::vector<T> values;
};
using Array = ArrayOf<double>;

/// A deck whose keys have passed the schema, with its defaults filled in and its paths made absolute.
class Deck {
public:
    static Deck load(const Path& path, const std::vector<std::string>& overrides = {});
    /// Relative paths start from the folder of `path`.
    static Deck parse(const std::string& text, const Path& path,
                      const std::vector<std::string>& overrides = {});

    /// Of a key or a section.
    bool has(const std::string& name) const;
    bool flag(const std::string& key) const { return get<bool>(key); }
    Count count(const std::string& key) const { return get<Count>(key); }
    double number(const std::string& key) const { return get<double>(key); }
    const std::string& text(const std::string& key) const { return get<std::string>(key); }
    /// The place of a choice among `words`, as the enumeration that has their order.
    template <class Enum>
    Enum chosen(const std::string& key, const std::vector<std::string>& words) const {
        return static_cast<Enum>(std::ranges::find(words, text(key)) - words.begin());
    }
    std::vector<std::string> texts(const std::string& key) const;
    Array numbers(const std::string& key) const;
    ArrayOf<Value> items(const std::string& key) const;
    const Value& value(const std::string& key) const { return document_.entries.at(key).value; }
    /// The names in a table whose keys the user chooses. Each has the key `key`.name.
    std::vector<std::string> members(const std::string& key) const;

    /// Records a default that depends on the problem, unless the key is set.
    void settle(const std::string& key, Value value);
    /// Records a digest of what was read from the file that `key` names.
    void set_contents(const std::string& key, const std::string& digest) { contents_[key] = digest; }
    const std::string& contents(const std::string& key) const { return contents_.at(key); }

    /// Throws an InputError that starts with the place of a key or section.
    [[noreturn]] void fail(const std::string& name, const std::string& cause) const;

    /// The same for an array of the wrong shape.
    [[noreturn]] void wrong_shape(const std::string& key, const std::string& wanted) const;

    /// The lines that a section has in the resolved deck.
    std::vector<std::string> settings_of(const std::string& name) const;
    /// The resolved deck. Its first line is `resolved_mark`.
    std::string to_toml() const;
    static constexpr std::string_view resolved_mark =
        "# Resolved by driftback. Running this deck repeats the run.";

    struct Change {
        std::string name;  // a key or a section
        std::string description;
    };
    /// A file counts as changed if its contents have, wherever it lies.
    std::vector<Change> changes_since(const Deck& earlier) const;

private:
    template <class T>
    const T& get(const std::string& key) const {
        return std::get<T>(document_.entries.at(key).value.data);
    }

    /// As TOML, or nothing if it is not set.
    std::optional<std::string> shown(const std::string& key) const;
    /// A resolved deck of 0.2.0 has no keys for what was then the only way to split a table.
    void add_former_choices();
    void refuse_unknown_names() const;
    void resolve(const Section& section);

    Path path_;
    Document document_;
    std::map<std::string, std::string> contents_;
};

}  // namespace driftback
