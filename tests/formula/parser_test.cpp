#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "formula/calculus.hpp"
#include "formula/tape.hpp"
#include "support/runs.hpp"

namespace driftback::test {
namespace {

double value_at(const Expr& e, double x, double y = 3, double t = 0.5) {
    return Tape({&e, 1})(std::array{x, y, 0.0}, {t})[0];
}

std::string parse_error(const std::string& text) {
    try {
        formula(text);
    } catch (const FormulaError& error) {
        return std::to_string(error.column) + ": " + error.what();
    }
    return "no error";
}

TEST(Parser, FollowsPythonsPrecedence) {
    const std::vector<std::pair<std::string, double>> cases = {{"-x^2", -4},
                                                               {"x**y**2", 512},
                                                               {"x^-1", 0.5},
                                                               {"(-x)^3", -8},
                                                               {"x^1.5", std::sqrt(8)},
                                                               {"12/x/y", 2},
                                                               {"x - y - 1", -2},
                                                               {"1 + x*y", 7},
                                                               {"x*-y", -6},
                                                               {" .5e1 +\n\t2. ", 7},
                                                               {"1 < x <= 2", 1},
                                                               {"3 > y > x", 0},
                                                               {"x != 2 or not y == 2", 1},
                                                               {"x >= 2 & y < 3", 0},
                                                               {"x and y", 1},
                                                               {"where(x > y, x, t)", 0.5},
                                                               {"min(x, y, t)", 0.5},
                                                               {"max(x, y)", 3},
                                                               {"mod(-x, y)", 1},
                                                               {"clip(y, 0, x)", 2},
                                                               {"x^0", 1}};
    for (const auto& [text, expected] : cases) EXPECT_DOUBLE_EQ(value_at(formula(text), 2), expected) << text;
}

TEST(Parser, PointsAtTheColumnOfAnError) {
    const std::vector<std::pair<std::string, std::string>> cases = {
        {"2x", "2: an operator is missing"},
        {"x(1 - x)", "2: an operator is missing"},
        {"x + ", "5: it ends"},
        {"1 + (x", "5: this bracket is never closed"},
        {"x)", "2: ')' stands"},
        {"x + w", "5: unknown name"},
        {"sine(x)", "1: unknown function"},
        {"sin x", "1: write the argument"},
        {"x*min(x)", "3: min takes 2 or more"},
        {"x = 1", "3: write only the right-hand side"},
        {"x − 1", "3: this character"},
        {"x/(1 - 1)", "2: this divides by zero"},
        {"x + sqrt(-1)", "5: this is not a real number"},
        {"1e999", "1: this number is beyond"},
        {"x * * y", "5: '*' stands"},
        {"0,5*x", "2: ',' stands"},
        {"", "1: it ends"}};
    for (const auto& [text, expected] : cases)
        EXPECT_THAT(parse_error(text), testing::StartsWith(expected)) << text;
    try {
        parse_formula("σ*θ + ?", [](const std::string&) { return Expr(2); });
        FAIL();
    } catch (const FormulaError& error) {
        EXPECT_EQ(error.column, 7);
    }
}

TEST(Parser, TakesFormulasUpToItsLimitsAndNoFurther) {
    const auto nested = [](int depth) { return std::string(depth, '(') + "x" + std::string(depth, ')'); };
    EXPECT_EQ(parse_error(nested(most_formula_nesting)), "no error");
    EXPECT_THAT(parse_error(nested(most_formula_nesting + 1)), testing::HasSubstr("nested at most 200"));
    EXPECT_THAT(parse_error(std::string(100000, '-') + "x"), testing::HasSubstr("nested"));
    std::string sum = "x";
    while (sum.size() + 2 <= most_formula_bytes) sum += "+x";
    EXPECT_EQ(value_at(formula(sum), 1), most_formula_bytes / 2);
    EXPECT_THAT(parse_error(sum + "+x"), testing::HasSubstr("at most 200000 bytes"));
}

TEST(Parser, AnswersAnyTextWithAFormulaOrAnErrorInsideIt) {
    const std::vector<std::string> pieces = {"x",      "y",
                                             "t",      "1",
                                             "0",      "2.5",
                                             "1e308",  "e",
                                             ".",      "+",
                                             "-",      "*",
                                             "/",      "^",
                                             "**",     "(",
                                             "(",      ")",
                                             ")",      ",",
                                             " ",      "<",
                                             "==",     "!",
                                             "&",      "not ",
                                             "sqrt(",  "log(",
                                             "where(", "max(",
                                             "\xCF",   "θ",
                                             "\xFF",   std::string(1, '\0')};
    std::mt19937 random(1);
    int accepted = 0;
    for (int trial = 0; trial < 20000; ++trial) {
        std::string text;
        for (auto length = random() % 9; length > 0; --length) text += pieces[random() % pieces.size()];
        try {
            value_at(derivative(formula(text), Expr::variable(0)), 1);
            ++accepted;
        } catch (const FormulaError& error) {
            ASSERT_TRUE(error.column >= 1 && error.column <= std::ssize(text) + 1) << text;
        }
    }
    EXPECT_GT(accepted, 500);
}

TEST(Calculus, DerivativesOfEveryFunctionMatchDifferences) {
    std::vector<std::string> texts = {
        "x^y", "y^x", "x^-2.5", "x^0.3", "x/(y + x)", "x*x*t", "where(x > 1, x, x^3)"};
    for (const auto& [name, function] : standard_functions()) {
        const std::string first = name.ends_with("cosh") ? "(1 + x*x" : "(x*x";
        texts.push_back(name + first +
                        (function.arguments == 1   ? ")"
                         : function.arguments == 3 ? ", x, y)"
                                                   : ", x/y)"));
    }
    for (const std::string& text : texts) {
        const Expr f = formula(text);
        const double slope = (value_at(f, 0.7 + 1e-6) - value_at(f, 0.7 - 1e-6)) / 2e-6;
        EXPECT_NEAR(value_at(derivative(f, Expr::variable(0)), 0.7), slope, 1e-8 * (1 + std::abs(slope)))
            << text;
    }
}

TEST(Calculus, ComposedFunctionsAreRightAtZeroAndFarAway) {
    const auto slope = [](const char* text) {
        return value_at(derivative(formula(text), Expr::variable(0)), 0);
    };
    EXPECT_EQ(slope("sigmoid(x)"), 0.25);
    EXPECT_EQ(slope("softplus(x)"), 0.5);
    EXPECT_EQ(slope("asinh(x)"), 1);
    EXPECT_EQ(slope("sqrt(x)"), 0);
    EXPECT_EQ(value_at(formula("softplus(x)"), 1000), 1000);
    EXPECT_EQ(value_at(formula("sigmoid(x)"), -1000), 0);
    for (const double x : {-0.9, -1e-9, 0.4}) {
        EXPECT_DOUBLE_EQ(value_at(formula("sinh(x)"), x), std::sinh(x));
        EXPECT_DOUBLE_EQ(value_at(formula("asinh(x)"), x), std::asinh(x));
        EXPECT_DOUBLE_EQ(value_at(formula("atanh(x)"), x), std::atanh(x));
        EXPECT_DOUBLE_EQ(value_at(formula("acosh(x + 2)"), x), std::acosh(x + 2));
        EXPECT_DOUBLE_EQ(value_at(formula("tan(x)"), x), std::tan(x));
        EXPECT_DOUBLE_EQ(value_at(formula("cbrt(x)"), x), std::cbrt(x));
    }
}

}  // namespace
}  // namespace driftback::test
