#pragma once

#include <functional>
#include <map>
#include <string>

#include "formula/expr.hpp"

namespace driftback {

/// A function that a formula can call by name.
struct Function {
    int arguments;  // 0 for two or more
    std::function<Expr(const Exprs&)> build;
};

using Functions = std::map<std::string, Function>;

/// Those that every formula has.
const Functions& standard_functions();

}  // namespace driftback
