#include "app/breakdown.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "formula/calculus.hpp"
#include "formula/tape.hpp"

namespace driftback {
namespace {

std::optional<std::string> misdeed(Tape::Fault fault, bool poles) {
    const auto [op, argument] = fault;
    if (op == Op::sqrt) return fmt::format("takes the square root of {:.3g}", argument);
    if (op == Op::power && argument < 0) return fmt::format("takes a fractional power of {:.3g}", argument);
    if (op == Op::asin || op == Op::acos)
        return fmt::format("takes the inverse sine or cosine of {:.9g}", argument);
    const double logged = op == Op::log1p ? 1 + argument : argument;
    if ((op == Op::log || op == Op::log1p) && (logged < 0 || poles))
        return fmt::format("takes the logarithm of {:.3g}", logged);
    if (poles && op == Op::divide && std::abs(argument) < 1e100) return "divides by zero";
    return std::nullopt;
}

std::string state_and_advice(const Problem& problem, const Expr& formula, const double* x) {
    constexpr std::size_t most_shown = 8;
    std::vector<std::string> state;
    std::string advice;
    for (const int c : variables_in({&formula, 1})) {
        if (c >= problem.dimension()) break;
        const std::string& name = problem.variables[c];
        if (state.size() < most_shown) state.push_back(fmt::format("{} = {:.6g}", name, x[c]));
        if (x[c] >= 0 || !advice.empty()) continue;
        advice = problem.sde.preset || problem.linear
                     ? fmt::format(". Write max({}, 0) or where(…) if that is meant", name)
                     : fmt::format(
                           ". If {0} stands for something that cannot be negative, set nonnegative = "
                           "[\"{0}\"] in [sde]",
                           name);
    }
    return (state.empty() ? "" : fmt::format(", where {}", fmt::join(state, ", "))) + advice;
}

}  // namespace

std::optional<std::string> formula_at_fault(const Problem& problem, const std::vector<Typed>& formulas,
                                            const Points& sites, bool poles) {
    Exprs exprs;
    for (const Typed& formula : formulas) exprs.push_back(formula.expr);
    Tape tape(exprs);
    for (Count s = 0; s < sites.size(); ++s) {
        const std::span site(sites[s], sites.dimension);
        if (!std::all_of(site.begin(), site.begin() + problem.dimension(),
                         [](double x) { return std::isfinite(x); }))
            break;
        tape(site, {site.back()});
        for (int k = 0; k < std::ssize(formulas); ++k) {
            const std::optional<Tape::Fault> fault = tape.fault(k);
            if (const auto what = fault ? misdeed(*fault, poles) : std::nullopt) {
                return fmt::format("{}{} at t = {:.6g}{}", formulas[k].place, *what, site.back(),
                                   state_and_advice(problem, exprs[k], sites[s]));
            }
        }
    }
    return std::nullopt;
}

std::string explain(const Problem& problem, const EnsemblePlan& plan, const std::vector<double>& times,
                    const Breakdown& breakdown) {
    const std::size_t steps = times.size() - 1;
    const auto [step, id] = breakdown.divergence;
    if (const auto fault = formula_at_fault(problem, plan.stepping.formulas, breakdown.sites, true)) {
        return fmt::format("{}: particle {}, step {} of {}: {}", plan.name, id, step, steps, *fault);
    }
    const bool may_tame =
        !problem.sde.preset && !problem.linear && plan.stepping.scheme.method != Method::tamed;
    return fmt::format(
        "{0}: particle {1} became NaN or infinite in step {2} of {3}, at t = {4:.6g}. The steps may be too "
        "long for "
        "this SDE (raise {0}.steps{5}), or its numbers too large for the precision",
        plan.name, id, step, steps, times[step],
        may_tame ? ", or set method = \"tamed\" if the drift grows fast" : "");
}

}  // namespace driftback
