#pragma once

#include <functional>
#include <set>

#include "formula/expr.hpp"

namespace driftback {

/// What goes with a variable, a normal or a clock.
using LeafRule = std::function<Expr(const Expr&)>;

/// With each leaf replaced as the rule says.
Exprs substituted(std::span<const Expr> exprs, const LeafRule& rule);

/// With `x` for the first variables, and `t` for the time.
Exprs evaluated_at(std::span<const Expr> exprs, std::span<const Expr> x, const Expr& t);

/// With a value in the place of one variable.
Expr with_variable(const Expr& expr, int variable, const Expr& value);

/// The rates of change when each leaf changes at the rate that the rule gives. A jump counts for nothing, and
/// so does the infinite slope of a root at zero, which is where a truncated variable rests.
Exprs derivative_along(std::span<const Expr> exprs, const LeafRule& rate);

Expr derivative(const Expr& expr, const Expr& leaf);

/// The p for which the expression is, by its form, the variable to the power p times something free of it;
/// or NaN. Roots and absolute values count only if the variable is `positive`.
double degree_in(const Expr& expr, int variable, bool positive);

/// The indices of the variables that occur.
std::set<int> variables_in(std::span<const Expr> exprs);

/// Whether the part occurs.
bool contains(std::span<const Expr> exprs, const Expr& part);

}  // namespace driftback
