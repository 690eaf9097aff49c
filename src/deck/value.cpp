#include "deck/value.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <sstream>

#include "core/errors.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

Value convert(const toml::node& node) {
    if (const auto* array = node.as_array()) {
        Value::List list;
        for (const toml::node& item : *array) list.push_back(convert(item));
        return {std::move(list)};
    }
    if (const auto* flag = node.as_boolean()) return {flag->get()};
    if (const auto* integer = node.as_integer()) return {integer->get()};
    if (const auto* real = node.as_floating_point()) return {real->get()};
    if (const auto* text = node.as_string()) return {text->get()};
    return {};
}

void flatten(const toml::node& node, const std::string& key,
             const std::function<std::string(const toml::node&)>& origin, Document& document) {
    const toml::table* table = node.as_table();
    if (table == nullptr) {
        document.entries[key] = {convert(node), origin(node), {}};
        return;
    }
    if (!key.empty()) document.sections.emplace(key, origin(node));
    for (const auto& [name, child] : *table) {
        flatten(child, (key.empty() ? "" : key + ".") + std::string(name.str()), origin, document);
    }
}

/// toml++ recurses once for each dot of a key, and sets no limit.
void refuse_deep_keys(const std::string& text, const std::string& name) {
    constexpr int most_dots = 1000;
    int dots = 0;
    Count line = 1;
    for (const char c : text) {
        line += c == '\n' ? 1 : 0;
        dots = c == '.' ? dots + 1 : (c == '\n' || c == ',' || c == '=' ? 0 : dots);
        if (dots > most_dots)
            throw InputError(fmt::format("{}, line {}: a key has over {} parts", name, line, most_dots));
    }
}

}  // namespace

std::optional<double> Value::number() const {
    if (const auto* integer = as<Count>()) return static_cast<double>(*integer);
    if (const auto* real = as<double>()) return *real;
    return std::nullopt;
}

std::string to_toml(const Value& value) {
    if (const auto* flag = value.as<bool>()) return *flag ? "true" : "false";
    if (const auto* integer = value.as<Count>()) return std::to_string(*integer);
    if (const auto* real = value.as<double>()) {
        const std::string digits = fmt::format("{}", *real);
        return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
    }
    if (const auto* text = value.as<std::string>()) {
        std::ostringstream out;
        out << toml::toml_formatter(toml::value<std::string>(*text),
                                    toml::format_flags::allow_unicode_strings);
        return out.str();
    }
    const auto* list = value.as<Value::List>();
    if (list == nullptr) return "a date or a table";
    std::string items;
    for (const Value& item : *list) items += (items.empty() ? "" : ", ") + to_toml(item);
    return "[" + items + "]";
}

Value list_of(const std::vector<std::string>& texts) {
    Value::List list;
    for (const std::string& text : texts) list.push_back({text});
    return {list};
}

std::string section_of(const std::string& key) {
    const std::size_t dot = key.rfind('.');
    return dot == std::string::npos ? "" : key.substr(0, dot);
}

Document Document::parse(const std::string& text, const std::string& name) {
    refuse_deep_keys(text, name);
    Document document;
    try {
        const auto origin = [&](const toml::node& node) {
            return fmt::format("{}, line {}", name, node.source().begin.line);
        };
        flatten(toml::parse(text), "", origin, document);
    } catch (const toml::parse_error& error) {
        throw InputError(fmt::format("{}, line {}, column {}: not valid TOML: {}", name,
                                     error.source().begin.line, error.source().begin.column,
                                     error.description()));
    }
    return document;
}

void Document::apply_override(const std::string& assignment) {
    const std::string origin = "override " + quote(assignment);
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos || equals == 0) throw InputError(origin + ": write it as key=value");
    if (!is_utf8(assignment)) throw InputError(origin + ": it is not UTF-8");
    refuse_deep_keys(assignment, origin);
    const std::string key = assignment.substr(0, equals);
    const std::string text = assignment.substr(equals + 1);
    const auto within = [&](const auto& item) {
        return item.first == key || item.first.starts_with(key + ".");
    };
    std::erase_if(entries, within);
    std::erase_if(sections, within);
    if (text.empty()) return;

    for (std::string section = section_of(key); !section.empty(); section = section_of(section)) {
        sections.emplace(section, origin);
    }
    try {
        const toml::table parsed = toml::parse("value = " + text);
        flatten(
            *parsed.get("value"), key, [&](const toml::node&) -> const std::string& { return origin; },
            *this);
        if (parsed["value"].is_table() || parsed["value"].is_string()) return;
    } catch (const toml::parse_error&) {
        double number = 0;  // TOML has no .5
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
        entries[key] = {error == std::errc() && *end == '\0' ? Value{number} : Value{text}, origin, {}};
    }
    entries[key].typed = text;
}

}  // namespace driftback
