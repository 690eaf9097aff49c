#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "formula/functions.hpp"

namespace driftback {

inline constexpr int most_formula_bytes = 200'000;
inline constexpr int most_formula_nesting = 200;

struct FormulaError : std::runtime_error {
    enum class Kind { syntax, unknown_name, unknown_function };

    FormulaError(const std::string& cause, int at, Kind what = Kind::syntax, std::string unknown = "")
        : std::runtime_error(cause), column(at), kind(what), name(std::move(unknown)) {}

    int column;  // in characters, from 1
    Kind kind;
    std::string name;
};

/// The meaning of a name, if it has one.
using Names = std::function<std::optional<Expr>(const std::string&)>;

/// Reads a formula with Python's precedence, in which `^` is a power, or throws a FormulaError.
Expr parse_formula(std::string_view text, const Names& names,
                   const Functions& functions = standard_functions());

/// Whether a formula reads the text as one name.
bool is_name(std::string_view text);

}  // namespace driftback
