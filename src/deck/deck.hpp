#pragma once

#include <map>
#include <string>
#include <vector>

#include "deck/schema.hpp"
#include "deck/value.hpp"
#include "io/files.hpp"

namespace driftback {

/// Nested lists of numbers with no ragged rows. A lone number has an empty shape.
struct Array {
    std::vector<Count> shape;
    std::vector<double> values;
};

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
    std::vector<std::string> texts(const std::string& key) const;
    Array numbers(const std::string& key) const;

    /// Records a default that depends on the problem, unless the key is set.
    void settle(const std::string& key, Value value);
    /// Records a digest of what was read from the file that `key` names.
    void set_contents(const std::string& key, const std::string& digest) { contents_[key] = digest; }

    /// Throws an InputError that starts with the place of a key or section.
    [[noreturn]] void fail(const std::string& name, const std::string& cause) const;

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

    void refuse_unknown_names() const;
    void resolve(const Section& section);

    Path path_;
    Document document_;
    std::map<std::string, std::string> contents_;
};

}  // namespace driftback
