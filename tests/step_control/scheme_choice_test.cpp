#include "step_control/scheme_choice.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "dynamics/schemes.hpp"
#include "formula/calculus.hpp"
#include "step_control/hazards.hpp"
#include "support/runs.hpp"

namespace driftback::test {
namespace {

struct Equation {
    Sde sde;
    std::vector<double> start;
    Domain domain = {};

    Typical typical() const { return {sde, domain, gaussian(start, 0)}; }
    SchemeChoice choice(std::optional<Method> wanted = {}) const {
        return choose_scheme(sde, domain, typical(), Scalar::float64, wanted).value();
    }
    std::string chosen() const { return scheme_of(choice().method).name; }

    Dynamics with_steps(int steps, std::optional<Method> wanted = {}) const {
        Dynamics dynamics{sde, even_times(0, sde.t_end, steps)};
        dynamics.domain = domain;
        choice(wanted).apply_to(dynamics);
        return dynamics;
    }

    Points ends(int steps, Count count) const {
        return run(with_steps(steps), gaussian(start, 0), Scalar::float64, count);
    }
};

Equation nonnegative(Equation equation, int component) {
    equation.sde.nonnegative = {component};
    return equation;
}

const Walls above_zero{{Boundary::reflecting, 0}, {}};

TEST(SchemeChoice, FollowsTheFormOfTheEquationInAnyUnits) {
    for (const double unit : {1e-20, 1.0, 1e20}) {
        const auto in_units = [&](const std::vector<std::string>& drift,
                                  const std::vector<std::string>& noise, std::vector<double> start) {
            Sde sde = typed_sde(drift, noise);
            const Exprs plain = {Expr::variable(0) / unit, Expr::variable(1)};
            sde.drift = evaluated_at(sde.drift, plain, Expr::clock(Clock::time));
            sde.drift[0] = unit * sde.drift[0];
            for (auto& [rows, entries] : sde.noise) {
                entries = evaluated_at(entries, plain, Expr::clock(Clock::time));
                if (rows[0] == 0) entries[0] = unit * entries[0];
            }
            start[0] *= unit;
            return Equation{sde, start};
        };
        EXPECT_EQ(in_units({"y", "-x - y"}, {"0", "1"}, {0, 0}).chosen(), "exact");
        EXPECT_EQ(in_units({"0.1*x"}, {"x"}, {1}).chosen(), "exact");
        EXPECT_EQ(in_units({"sin(t) - x"}, {"1"}, {0}).chosen(), "exponential");
        EXPECT_EQ(in_units({"-x*y^2", "-1e4*y"}, {"0", "140"}, {1, 0}).chosen(), "exponential");
        EXPECT_EQ(in_units({"y", "x - x^3 - y"}, {"0", "1"}, {0, 0}).chosen(), "baoab");
        EXPECT_EQ(in_units({"-1e5*x^3"}, {"0"}, {1}).chosen(), "implicit");
        EXPECT_EQ(in_units({"x - x^3"}, {"0"}, {0.1}).chosen(), "rk4");
        EXPECT_EQ(in_units({"sign(x)"}, {"1"}, {0}).chosen(), "splitting");
        EXPECT_EQ(nonnegative(in_units({"1 - x"}, {"2*sqrt(x)"}, {0}), 0).chosen(), "qe");
        EXPECT_EQ(nonnegative(in_units({"1 - x"}, {"1 + x^2"}, {0}), 0).chosen(), "splitting");
        EXPECT_EQ(in_units({"1/x"}, {"1"}, {1}).chosen(), "qe");
    }
}

TEST(SchemeChoice, TakesNoFormOnTheWordOfAFewPoints) {
    const auto chosen = [](const std::string& drift, const std::string& noise, const Domain& domain = {}) {
        return Equation{typed_sde({drift}, {noise}), {1}, domain}.chosen();
    };
    EXPECT_EQ(chosen("x*(1 - (x/1e9)^4)", "0.1*x"), "splitting");
    EXPECT_EQ(chosen("-x", "x^2 + (0.9 < t < 0.9001)"), "splitting");
    EXPECT_EQ(chosen("-x - (0.9 < t < 0.9001)", "x^2"), "splitting");
    EXPECT_EQ(chosen("where(0.9 < t < 0.9001, -1e4, 1/x)", "1"), "splitting");
    EXPECT_EQ(chosen("1 - x", "sqrt(x + (0.9 < t < 0.9001))", {{above_zero}}), "splitting");
    const Sde dividend = typed_sde({"-(0.9 < t < 0.9001)", "1 - y"}, {"sqrt(y)*x", "0", "0", "sqrt(y)"});
    EXPECT_FALSE(nonnegative({dividend, {1, 1}}, 1).choice().structure.followers.at(0).geometric);
}

TEST(Qe, ReflectsWhereTheNoiseVanishesSlowly) {
    // The stationary density is x^−½ exp(−(4/3) x^(3/2)), so x^(3/2) has the mean 1/4.
    Equation equation{typed_sde({"-x"}, {"x^0.25"}), {0.3}, {{above_zero}}};
    equation.sde.t_end = 6;
    const Points x = equation.ends(200, 20000);
    EXPECT_LT(std::abs(z_score(x.size(), 0.25, [&](Count i) { return std::pow(x[i][0], 1.5); })), z_limit);
}

TEST(Qe, HasTheMomentsOfASquareRootProcessInOneStep) {
    const Points x = nonnegative({typed_sde({"0.5*(0.04 - x)"}, {"sqrt(x)"}), {0.1}}, 0).ends(1, 200000);
    const double decay = std::exp(-0.5);
    const double mean = 0.04 + 0.06 * decay;
    const double variance = 0.2 * decay * (1 - decay) + 0.04 * (1 - decay) * (1 - decay);
    EXPECT_LT(std::abs(z_score(x.size(), mean, [&](Count i) { return x[i][0]; })), z_limit);
    EXPECT_LT(std::abs(z_score(x.size(), variance, [&](Count i) { return std::pow(x[i][0] - mean, 2); })),
              z_limit);
    EXPECT_EQ(std::ranges::min(x.values), 0);
}

TEST(Qe, StepsABesselProcessInItsSquare) {
    const Points x = Equation{typed_sde({"0.2/x"}, {"1"}), {0}, {{above_zero}}}.ends(10, 100000);
    EXPECT_LT(std::abs(z_score(x.size(), 1.4, [&](Count i) { return x[i][0] * x[i][0]; })), z_limit);
}

TEST(Qe, KeepsTheCorrelationOfAPriceWithItsVariance) {
    // E log S = −½ ∫ v dt, and Cov(log S, v) = (ρ ξ − ξ²/4κ · (1 − e^−κ)) · θ (1 − e^−κ)/κ from v = θ.
    const Sde sde = typed_sde({"0", "0.2 - y"}, {"sqrt(y)*x", "0", "-0.8*sqrt(y)", "0.6*sqrt(y)"});
    const Points x = nonnegative({sde, {1, 0.2}}, 1).ends(20, 200000);
    const double rise = -std::expm1(-1);
    EXPECT_LT(std::abs(z_score(x.size(), -0.1, [&](Count i) { return std::log(x[i][0]); })), z_limit);
    EXPECT_LT(std::abs(z_score(x.size(), (-0.8 - rise / 4) * 0.2 * rise,
                               [&](Count i) { return std::log(x[i][0]) * (x[i][1] - 0.2); })),
              z_limit);
}

TEST(StiffSchemes, HaveTheStationaryVarianceWithLongSteps) {
    for (const Method method : {Method::exponential, Method::implicit}) {
        const Equation stiff{typed_sde({"-1e4*x"}, {"sqrt(2e4)"}), {3}};
        const Points x = run(stiff.with_steps(300, method), gaussian({3}, 0), Scalar::float64, 20000);
        EXPECT_LT(std::abs(z_score(x.size(), 1, [&](Count i) { return x[i][0] * x[i][0]; })), z_limit);
    }
}

TEST(NewSchemes, AreOfWeakOrderTwoInALargeSample) {
    const Equation langevin{typed_sde({"y", "x - x^3/2 - y + t"}, {"0", "0.5"}), {0.3, 1}};
    for (const Method method : {Method::exponential, Method::implicit, Method::baoab}) {
        std::vector<double> gaps;
        for (const int steps : {8, 16}) {
            Dynamics dynamics = langevin.with_steps(steps, method);
            const Points coarse =
                run(dynamics, gaussian({0.3, 1}, 0), Scalar::float64, 1 << 19, Coupling::coarse);
            const Points fine =
                run(dynamics, gaussian({0.3, 1}, 0), Scalar::float64, 1 << 19, Coupling::fine);
            gaps.push_back(0);
            for (Count i = 0; i < fine.size(); ++i) gaps.back() += coarse[i][1] - fine[i][1];
        }
        EXPECT_NEAR(std::log2(gaps[0] / gaps[1]), 2, 0.3) << scheme_of(method).name;
    }
}

TEST(Hazards, AJumpInTheNoiseIsToldFromAKink) {
    const auto jump = [](const std::string& noise) {
        const Equation equation{typed_sde({"0"}, {noise}), {0}};
        return noise_jump(equation.sde, equation.typical());
    };
    EXPECT_NEAR(jump("1 + (abs(x - 2) < 1e-4)").value().at, 1.9999, 1e-12);
    EXPECT_EQ(jump("2 + sign(x)").value().at, 0);
    for (const char* continuous :
         {"1 + abs(x)", "where(x < 1, 1, x)", "sqrt(abs(x))", "2 + asinh(x)", "1 + (t > 0.5)", "sign(x)*x"})
        EXPECT_FALSE(jump(continuous)) << continuous;
}

TEST(Hazards, ABarrierNeedsStepsByItsWidthAndALowOneNone) {
    const auto steps = [](double height, double width) {
        const Equation equation{
            typed_sde({fmt::format("{0}*(x - 0.4)/{1}^2*exp(-((x - 0.4)/{1})^2)", height, width)}, {"1"}),
            {0}};
        return thinnest_barrier(equation.with_steps(1), equation.typical(), {{-3, 3}}).steps;
    };
    EXPECT_NEAR(std::log10(steps(5, 1e-3)), 6, 1);
    EXPECT_NEAR(std::log10(steps(5, 1e-7)), 14, 1);
    EXPECT_EQ(steps(0.01, 1e-3), 0);
}

}  // namespace
}  // namespace driftback::test
