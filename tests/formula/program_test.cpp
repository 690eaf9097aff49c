#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "formula/tape.hpp"
#include "support/runs.hpp"

namespace driftback::test {
namespace {

/// Makes the assignments in a kernel, at time ½. The rows are first rounded to the precision, in place.
Points assigned(const std::vector<Assignment>& assignments, Scalar precision, Points& rows) {
    Field field("rows", precision, rows.size(), rows.dimension, {0, rows.size()});
    field.set_points(0, rows);
    rows = field.points(field.owned());
    make_engine({{rows.dimension}, assignments}, {0.5, 1}, precision)->run({&field}, field.owned(), 0, 1);
    return field.points(field.owned());
}

class Kernel : public testing::TestWithParam<Scalar> {
protected:
    static bool single() { return GetParam() == Scalar::float32; }

    /// Against the C library, in units of the precision's epsilon times |f| + `floor`.
    static void expect_accurate(const std::string& text, std::vector<double> xs, double most,
                                double floor = 0) {
        const Expr f = formula(text);
        Points x = rows(1, std::move(xs));
        const Points y = assigned({{0, f}}, GetParam(), x);
        Tape tape({&f, 1});
        for (Count i = 0; i < x.size(); ++i) {
            double expected = tape({x[i], 1}, {})[0];
            if (single()) expected = std::abs(expected) > 3.4028234e38 ? expected * INFINITY : expected;
            if (y[i][0] == expected || (std::isnan(y[i][0]) && std::isnan(expected))) continue;
            const double allowed = most * (single() ? 0x1p-23 : 0x1p-52) * (std::abs(expected) + floor) +
                                   (single() ? 1e-37 : 1e-306);
            ASSERT_LE(std::abs(y[i][0] - expected), std::min(allowed, 1e300)) << text << " at " << x[i][0];
        }
    }
};

TEST_P(Kernel, FunctionsMatchTheLibraryForEveryKindOfArgument) {
    std::vector<double> moderate = {0, 1, -1, INFINITY, -INFINITY, NAN, 1e-40, 1e-310, 88.7, 709.7, -709};
    for (int i = 0; i < 2000; ++i) moderate.push_back((i % 2 == 0 ? 1 : -1) * std::exp(-20 + i * 0.0157));
    std::vector<double> all = moderate;
    for (int e = -300; e < 300; e += 7) all.insert(all.end(), {std::pow(10, e), -std::pow(10, e)});
    for (const char* text : {"exp(x)", "expm1(x)", "log(x)", "log1p(x)", "tanh(x)", "asin(x)", "acos(x)",
                             "atan(x)", "erf(x)", "erfc(x)"})
        expect_accurate(text, all, 6);
    for (const char* text : {"abs(x)", "floor(x)", "x < 1", "x == 1", "1 < x", "min(x, 1)", "min(1, x)",
                             "max(x, 1)", "max(1, x)", "where(x, 1, 2)"})
        expect_accurate(text, all, 0);
    for (const char* text : {"sin(x)", "cos(x)", "sqrt(x)", "1/x"}) expect_accurate(text, moderate, 6);
    std::erase(moderate, -INFINITY);  // the one negative number to which the library gives real powers
    expect_accurate("x^0.375", moderate, single() ? 40 : 300);
}

TEST_P(Kernel, OnlyTheBranchThatIsNotTakenMayBeNan) {
    Points x = rows(3, {-1, 0, 0});
    const Points y = assigned({{0, formula("where(x > 0, sqrt(x), 7)")},
                               {1, formula("max(sqrt(x), 0)")},
                               {2, formula("where(log(x) > 0, 1, 2)")}},
                              GetParam(), x);
    EXPECT_THAT(y.values, testing::ElementsAre(7, testing::IsNan(), testing::IsNan()));
}

INSTANTIATE_TEST_SUITE_P(Precisions, Kernel, testing::Values(Scalar::float32, Scalar::float64));

TEST(Program, RandomAssignmentsThatSharePartsAgreeWithTheHost) {
    std::mt19937 random(1);
    for (int trial = 0; trial < 300; ++trial) {
        Exprs pool = variables(4);
        pool.insert(pool.end(), {-1.5, 3, Expr::clock(Clock::time)});
        const auto pick = [&] {
            return pool[random() % 2 == 0 ? random() % pool.size() : pool.size() - 1 - random() % 3];
        };
        for (auto size = random() % 25; size > 0; --size) {
            const Expr a = pick();
            const Expr b = pick();
            const Exprs choices = {a + b,
                                   a + b,
                                   a - b,
                                   a * b / 4,
                                   call(Op::sin, a) * b,
                                   a / (2 + b * b),
                                   -a,
                                   max(a, b),
                                   where(less(a, 0.123), pick(), b)};
            pool.push_back(choices[random() % choices.size()]);
        }
        std::vector<Assignment> assignments;
        Exprs expected = variables(4);
        for (int v = 0; v < 4; ++v) {
            if (random() % 5 != 0) assignments.push_back({v, expected[v] = pick()});
        }
        Points x(5, 4);
        for (double& value : x.values) value = static_cast<double>(random() % 4001) / 1000 - 2;
        const Points y = assigned(assignments, Scalar::float64, x);
        Tape tape(expected);
        for (Count i = 0; i < x.size(); ++i) {
            const std::span<const double> host = tape({x[i], 4}, {0.5});
            for (int v = 0; v < 4; ++v)
                ASSERT_NEAR(y[i][v], host[v], 1e-10 * (1 + std::abs(host[v]))) << trial;
        }
    }
}

TEST(Program, SharesPartsAndLeavesTimeToTheHost) {
    const Program program = compile(
        {{0, formula("exp(-t)*sin(x*y) + sqrt(t)*y")}, {1, formula("cos(t)*sin(y*x)*log(t)")}}, {{}, 2, 0});
    std::vector<Op> ops;
    ops.reserve(program.instructions.size());
    for (const Instruction& instruction : program.instructions) ops.push_back(instruction.op);
    EXPECT_THAT(ops, testing::ElementsAre(Op::add, Op::sin, Op::add, Op::add));
    EXPECT_EQ(program.rows, 3);
}

}  // namespace
}  // namespace driftback::test
