#include "formula/functions.hpp"

#include <numbers>
#include <numeric>

namespace driftback {
namespace {

using Arg = const Expr&;

Function unary(Expr (*f)(Arg)) {
    return {1, [f](const Exprs& x) { return f(x[0]); }};
}

Function binary(Expr (*f)(Arg, Arg)) {
    return {2, [f](const Exprs& x) { return f(x[0], x[1]); }};
}

Function folded(Expr (*f)(Arg, Arg)) {
    return {0, [f](const Exprs& x) { return std::accumulate(x.begin() + 1, x.end(), x[0], f); }};
}

Function primitive(Op op, int arguments = 1) {
    return {arguments, [op](const Exprs& x) { return Expr::apply(op, x); }};
}

Expr log1p(Arg x) {
    return call(Op::log1p, x);
}

/// Where a function is written with |x| to keep it accurate, this keeps its derivative right at 0.
Expr odd(Expr (*f)(Arg), Arg x) {
    return where(less(x, 0), -f(-x), f(x));
}

Expr asinh_of_positive(Arg x) {
    return log1p(x + x * x / (1 + sqrt(1 + x * x)));
}

Functions declare() {
    using std::numbers::ln10;
    using std::numbers::ln2;
    Functions all = {
        {"abs", primitive(Op::abs)},
        {"acos", primitive(Op::acos)},
        {"acosh", unary([](Arg x) { return log(x + sqrt(x - 1) * sqrt(x + 1)); })},
        {"asin", primitive(Op::asin)},
        {"asinh", unary([](Arg x) { return odd(asinh_of_positive, x); })},
        {"atan", unary([](Arg x) { return Expr::apply(Op::atan2, {x, 1}); })},
        {"atan2", primitive(Op::atan2, 2)},
        {"atanh", unary([](Arg x) { return (log1p(x) - log1p(-x)) / 2; })},
        {"cbrt", unary([](Arg x) { return sign(x) * pow(abs(x), 1.0 / 3); })},
        {"ceil", unary([](Arg x) { return -floor(-x); })},
        {"clip", {3, [](const Exprs& x) { return min(max(x[0], x[1]), x[2]); }}},
        {"cos", primitive(Op::cos)},
        {"cosh", unary([](Arg x) { return (exp(x) + exp(-x)) / 2; })},
        {"erf", primitive(Op::erf)},
        {"erfc", primitive(Op::erfc)},
        {"exp", primitive(Op::exp)},
        {"expm1", primitive(Op::expm1)},
        {"floor", primitive(Op::floor)},
        {"heaviside", unary([](Arg x) { return (1 + sign(x)) / 2; })},
        {"hypot", binary([](Arg x, Arg y) { return sqrt(x * x + y * y); })},
        {"ln", primitive(Op::log)},
        {"log", primitive(Op::log)},
        {"log10", unary([](Arg x) { return log(x) / ln10; })},
        {"log1p", primitive(Op::log1p)},
        {"log2", unary([](Arg x) { return log(x) / ln2; })},
        {"max", folded(max)},
        {"min", folded(min)},
        {"mod", binary([](Arg x, Arg y) { return x - y * floor(x / y); })},
        {"pow", primitive(Op::power, 2)},
        {"sigmoid", unary([](Arg x) { return exp(min(x, 0)) / (1 + exp(2 * min(x, 0) - x)); })},
        {"sign", unary(sign)},
        {"sin", primitive(Op::sin)},
        {"sinh", unary([](Arg x) { return (expm1(x) - expm1(-x)) / 2; })},
        {"softplus", unary([](Arg x) { return max(x, 0) + log1p(exp(x - 2 * max(x, 0))); })},
        {"sqrt", primitive(Op::sqrt)},
        {"tan", unary([](Arg x) { return call(Op::sin, x) / call(Op::cos, x); })},
        {"tanh", primitive(Op::tanh)},
        {"where", primitive(Op::where, 3)},
    };
    for (const std::string name : {"sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh"}) {
        all.emplace("arc" + name, all.at("a" + name));
    }
    return all;
}

}  // namespace

const Functions& standard_functions() {
    static const Functions all = declare();
    return all;
}

}  // namespace driftback
