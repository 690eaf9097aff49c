#include "formula/calculus.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

namespace driftback {
namespace {

/// Gives each part an image, from the rule if it is a leaf and otherwise from its arguments' images.
Exprs images_of(std::span<const Expr> exprs, const LeafRule& rule,
                const std::function<Expr(const Expr&, const Exprs&)>& combine) {
    ExprMap<Expr> images;
    const auto look_up = [&](std::span<const Expr> parts) {
        Exprs found;
        for (const Expr& part : parts) found.push_back(images.at(part));
        return found;
    };
    for (const Expr& part : parts_of(exprs)) {
        const bool leaf = part.args().empty() && part.op() != Op::constant;
        images.emplace(part, leaf ? rule(part) : combine(part, look_up(part.args())));
    }
    return look_up(exprs);
}

/// The derivative of a function of one argument.
Expr slope_of(const Expr& f) {
    const Expr& u = f[0];
    const double root_pi = std::numbers::inv_sqrtpi;
    // clang-format off
    switch (f.op()) {
        case Op::abs:   return sign(u);
        case Op::floor: return 0;
        case Op::sqrt:  return where(u, 0.5 / f, 0);
        case Op::exp:   return f;
        case Op::expm1: return exp(u);
        case Op::log:   return 1 / u;
        case Op::log1p: return 1 / (1 + u);
        case Op::sin:   return call(Op::cos, u);
        case Op::cos:   return -call(Op::sin, u);
        case Op::tanh:  return 1 - f * f;
        case Op::asin:  return 1 / sqrt(1 - u * u);
        case Op::acos:  return -1 / sqrt(1 - u * u);
        case Op::erf:   return 2 * root_pi * exp(-u * u);
        case Op::erfc:  return -2 * root_pi * exp(-u * u);
        default:        throw std::logic_error("a score cannot be differentiated");
    }
    // clang-format on
}

Expr chain_rule(const Expr& f, const Exprs& rates) {
    if (std::ranges::all_of(rates, [](const Expr& rate) { return rate.is(0); })) return 0;
    switch (f.op()) {
        case Op::add:
            return rates[0] + rates[1];
        case Op::multiply:
            return f[0] == f[1] ? 2 * f[0] * rates[0] : rates[0] * f[1] + f[0] * rates[1];
        case Op::divide:
            return (rates[0] - f * rates[1]) / f[1];
        case Op::power:
            return where(f[0], f * (f[1] * rates[0] / f[0] + log(f[0]) * rates[1]), 0);
        case Op::min:
            return where(less(f[0], f[1]), rates[0], rates[1]);
        case Op::max:
            return where(less(f[1], f[0]), rates[0], rates[1]);
        case Op::lookup:
        case Op::less:
        case Op::equal:
            return 0;
        case Op::where:
            return where(f[0], rates[1], rates[2]);
        case Op::atan2:
            return (f[1] * rates[0] - f[0] * rates[1]) / (f[0] * f[0] + f[1] * f[1]);
        default:
            return slope_of(f) * rates[0];
    }
}

/// From those of the arguments. Zero has any degree.
double degree_of(const Expr& part, const std::vector<double>& of, bool positive) {
    const auto common = [&](int a, int b) {
        if (part[a].is(0) || part[b].is(0)) return of[a] + of[b];
        return std::abs(of[a] - of[b]) < 1e-12 ? of[a] : NAN;
    };
    if (part.op() == Op::multiply) return of[0] + of[1];
    if (part.op() == Op::divide) return of[0] - of[1];
    if (part.op() == Op::add) return common(0, 1);
    if (part.op() == Op::where) return of[0] == 0 || (positive && !std::isnan(of[0])) ? common(1, 2) : NAN;
    if (std::ranges::count(of, 0.0) == std::ssize(of)) return 0;
    if (!positive) return NAN;
    if (part.op() == Op::sqrt) return of[0] / 2;
    if (part.op() == Op::abs) return of[0];
    if (part.op() == Op::max || part.op() == Op::min) return common(0, 1);
    return part.op() == Op::power && part[1].op() == Op::constant ? of[0] * part[1].value() : NAN;
}

}  // namespace

double degree_in(const Expr& expr, int variable, bool positive) {
    ExprMap<double> degrees;
    for (const Expr& part : parts_of({&expr, 1})) {
        std::vector<double> of;
        for (const Expr& arg : part.args()) of.push_back(degrees.at(arg));
        degrees.emplace(part, part == Expr::variable(variable) ? 1 : degree_of(part, of, positive));
    }
    return degrees.at(expr);
}

Exprs substituted(std::span<const Expr> exprs, const LeafRule& rule) {
    return images_of(exprs, rule, [](const Expr& part, const Exprs& args) {
        return args == part.args() ? part : part.with_args(args);
    });
}

Exprs evaluated_at(std::span<const Expr> exprs, std::span<const Expr> x, const Expr& t) {
    const Expr time = Expr::clock(Clock::time);
    return substituted(exprs, [&](const Expr& leaf) {
        if (leaf.op() == Op::variable && leaf.index() < std::ssize(x)) return x[leaf.index()];
        return leaf == time ? t : leaf;
    });
}

Expr with_variable(const Expr& expr, int variable, const Expr& value) {
    const Expr replaced = Expr::variable(variable);
    return substituted({&expr, 1}, [&](const Expr& leaf) { return leaf == replaced ? value : leaf; })[0];
}

Exprs derivative_along(std::span<const Expr> exprs, const LeafRule& rate) {
    return images_of(exprs, rate, chain_rule);
}

Expr derivative(const Expr& expr, const Expr& leaf) {
    return derivative_along({&expr, 1}, [&](const Expr& other) { return other == leaf ? 1 : 0; })[0];
}

std::set<int> variables_in(std::span<const Expr> exprs) {
    std::set<int> indices;
    for (const Expr& part : parts_of(exprs)) {
        if (part.op() == Op::variable) indices.insert(part.index());
    }
    return indices;
}

bool contains(std::span<const Expr> exprs, const Expr& part) {
    return std::ranges::contains(parts_of(exprs), part);
}

}  // namespace driftback
