#include "deck/formulas.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>
#include <set>

#include "formula/calculus.hpp"
#include "io/table.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

constexpr std::size_t most_named = 4096;  // parameters, observables or accumulators

template <class Map>
std::vector<std::string> names_in(const Map& map) {
    std::vector<std::string> names;
    names.reserve(map.size());
    for (const auto& entry : map) names.push_back(entry.first);
    return names;
}

/// The text around a column, and a line that points at it.
std::string excerpt(const std::string& text, int column) {
    constexpr int reach = 45;
    std::string line;
    int at = 0;
    for (const char c : text) {
        at += (c & 0xC0) == 0x80 ? 0 : 1;
        if (std::abs(at - column) <= reach)
            line += static_cast<unsigned char>(c) < ' ' || c == 0x7F ? ' ' : c;
    }
    return fmt::format("\n    {}\n    {:>{}}", line, '^', std::min(column, reach + 1));
}

void require_name(const Deck& deck, const std::string& key, const std::string& name, bool taken) {
    if (!is_name(name)) {
        deck.fail(
            key,
            fmt::format("names {}, but a name is Latin or Greek letters, digits and _, with no digit first",
                        quote(name)));
    }
    if (taken) deck.fail(key, fmt::format("names {}, which already has a meaning", quote(name)));
}

}  // namespace

FormulaReader::FormulaReader(const Deck& deck, const Data& data)
    : deck_(deck),
      data_(data),
      meanings_{{"t", Expr::clock(Clock::time)}, {"pi", std::numbers::pi}, {"π", std::numbers::pi}} {
    read_variables();
    read_parameters();
}

void FormulaReader::read_variables() {
    const int d = data_.law.dimension();
    const bool named = deck_.has("sde.variables");
    variables_ = named ? deck_.texts("sde.variables") : default_names(d);
    if (std::ssize(variables_) != d)
        deck_.wrong_shape("sde.variables", fmt::format("{}, the dimension of the data", d));
    for (int c = 0; c < d; ++c) {
        require_name(deck_, "sde.variables", variables_[c], meanings_.contains(variables_[c]));
        meanings_.emplace(variables_[c], Expr::variable(c));
        user_.push_back(data_.units.shift[c] + data_.units.scale[c] * Expr::variable(c));
        if (!named) meanings_.emplace(fmt::format("x{}", c + 1), Expr::variable(c));
    }
    for (int c = 0; c < d && data_.file; ++c) {
        const auto same = meanings_.find(data_.names[c]);
        if (same == meanings_.end() || same->second.op() != Op::variable || same->second.index() == c)
            continue;
        ambiguous_[same->first] = fmt::format(
            "{0} is variable {1}, but the file's column {0} is component {2}. Put data.columns in the "
            "variables' order, or set sde.variables",
            same->first, same->second.index() + 1, c + 1);
    }
}

void FormulaReader::read_parameters() {
    const std::string table = "sde.parameters";
    std::map<std::string, std::set<std::string>> waiting;  // each with the parameters that it uses
    const std::vector<std::string> names = deck_.members(table);
    if (names.size() > most_named) deck_.fail(table, fmt::format("may have at most {} entries", most_named));
    for (const std::string& name : names) {
        const std::string key = table + "." + name;
        require_name(deck_, key, name, meanings_.contains(name));
        std::set<std::string>& uses = waiting[name];
        parse(key, "", deck_.value(key), [&](const std::string& other) -> std::optional<Expr> {
            const auto found = std::ranges::lower_bound(names, other);
            if (found == names.end() || *found != other) return known()(other);
            uses.insert(other);
            return Expr::variable(max_dimension + static_cast<int>(found - names.begin()));
        });
    }
    while (!waiting.empty()) {
        const auto ready =
            std::ranges::find_if(waiting, [](const auto& entry) { return entry.second.empty(); });
        if (ready == waiting.end())
            deck_.fail(table, "define one another in a circle, among " + listed(names_in(waiting)));
        const std::string name = waiting.extract(ready).key();
        meanings_.emplace(name, parse(table + "." + name, "", deck_.value(table + "." + name), known()));
        for (auto& entry : waiting) entry.second.erase(name);
    }
}

Names FormulaReader::known() const {
    return [this](const std::string& name) {
        const auto found = meanings_.find(name);
        return found == meanings_.end() || ambiguous_.contains(name) ? std::nullopt
                                                                     : std::optional(found->second);
    };
}

Expr FormulaReader::parse(const std::string& key, const std::string& entry, const Value& value,
                          const Names& names, const Functions& functions) const {
    if (const auto* number = value.as<double>()) return *number;
    const std::string& text = *value.as<std::string>();
    try {
        return parse_formula(text, names, functions);
    } catch (const FormulaError& error) {
        std::string cause = error.what();
        if (ambiguous_.contains(error.name)) {
            cause = ambiguous_.at(error.name);
        } else if (error.name == "e") {
            cause = "write e^u as exp(u)";
        } else if (error.name == "integral" || error.name.starts_with("running_m")) {
            cause = "only observables may use integral(f), running_max(f) and running_min(f)";
        } else if (error.kind == FormulaError::Kind::unknown_function) {
            cause += fmt::format(" {}; the nearest is {}", quote(error.name),
                                 quote(nearest_word(error.name, names_in(functions))));
        } else if (error.kind == FormulaError::Kind::unknown_name) {
            const std::vector<std::string> parameters = deck_.members("sde.parameters");
            cause += fmt::format(" {}. The variables are {} and t; sde.parameters has {}", quote(error.name),
                                 listed(variables_), parameters.empty() ? "none" : listed(parameters));
        }
        deck_.fail(key, fmt::format("{}at column {}: {}{}", entry, error.column, cause,
                                    excerpt(text, error.column)));
    }
}

ArrayOf<Expr> FormulaReader::array(const std::string& key) {
    const ArrayOf<Value> items = deck_.items(key);
    ArrayOf<Expr> result{items.shape, {}};
    for (Count k = 0; k < std::ssize(items.values); ++k) {
        const Count width = items.shape.empty() ? 1 : items.shape.back();
        const std::string entry = items.values.size() == 1 ? ""
                                  : items.shape.size() == 1
                                      ? fmt::format("(entry {}) ", k + 1)
                                      : fmt::format("(row {}, entry {}) ", k / width + 1, k % width + 1);
        result.values.push_back(parse(key, entry, items.values[k], known()));
        if (result.values.back().rank() != Rank::constant)
            typed_.push_back({key + " " + entry, result.values.back()});
    }
    return result;
}

Exprs FormulaReader::per_component(const std::string& key) {
    const int d = data_.law.dimension();
    const auto [shape, values] = array(key);
    if (shape.empty() && (d == 1 || values[0].rank() != Rank::varying)) return Exprs(d, values[0]);
    if (shape != Shape{d}) deck_.wrong_shape(key, fmt::format("a list of {}, the dimension of the data", d));
    return values;
}

Expr FormulaReader::in_users_units(const Expr& typed) const {
    return evaluated_at({&typed, 1}, user_, Expr::clock(Clock::time))[0];
}

Observables FormulaReader::observables(const std::string& key) {
    const int d = data_.law.dimension();
    Observables result{deck_.members(key), {}, {}};
    std::string place;
    const auto gathered = [&](Accumulator::Kind kind, const Expr& typed) {
        const Expr f = in_users_units(typed);
        auto& all = result.accumulators;
        const auto index =
            std::ranges::find_if(all, [&](const Accumulator& a) { return a.kind == kind && a.of == f; }) -
            all.begin();
        if (index == std::ssize(all)) all.push_back({kind, f});
        if (all.size() > most_named)
            deck_.fail(key, fmt::format("may hold at most {} integrals and extremes", most_named));
        typed_.push_back({place + " ", f});
        return Expr::variable(d + static_cast<int>(index));
    };
    Functions functions = standard_functions();
    functions["integral"] = {1, [&](const Exprs& f) { return gathered(Accumulator::Kind::integral, f[0]); }};
    functions["running_max"] = {1,
                                [&](const Exprs& f) { return gathered(Accumulator::Kind::maximum, f[0]); }};
    functions["running_min"] = {1,
                                [&](const Exprs& f) { return -gathered(Accumulator::Kind::maximum, -f[0]); }};
    if (result.names.size() > most_named)
        deck_.fail(key, fmt::format("may have at most {} entries", most_named));
    for (const std::string& name : result.names) {
        place = key + "." + name;
        result.formulas.push_back(in_users_units(parse(place, "", deck_.value(place), known(), functions)));
    }
    return result;
}

}  // namespace driftback
