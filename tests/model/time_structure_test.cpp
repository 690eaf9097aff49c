#include "model/time_structure.hpp"

#include <gmock/gmock.h>

#include <numbers>
#include <random>

#include "formula/tape.hpp"
#include "support/runs.hpp"

namespace driftback::test {
namespace {

TimeStructure structure_of(const std::string& text, double t_end = 1) {
    return TimeStructure::of(Exprs{formula(text)}, t_end, gaussian({0.5}, 0.1));
}

/// By the midpoint rule on the fitted times.
double integral_on_steps(const std::string& text, double t_end, int steps) {
    const StepTimes fitted = structure_of(text, t_end).fitted(even_times(0, t_end, steps), 0.1);
    Tape tape(Exprs{formula(text)});
    double sum = 0;
    for (std::size_t k = 1; k < fitted.times.size(); ++k) {
        const double length = fitted.times[k] - fitted.times[k - 1];
        EXPECT_GT(length, 0);
        sum += length * tape(std::array{1.0}, {fitted.times[k] - length / 2})[0];
    }
    return sum;
}

TEST(Intervals, HoldEveryValueOfAFormula) {
    std::mt19937 random(1);
    std::uniform_real_distribution<double> uniform(-4, 4);
    for (const char* text :
         {"sin(3*t)*cos(t^2)", "exp(-t^2)/(t - 1)", "where(t < 0.3, abs(t)^0.7, floor(2*t))",
          "atan2(t, t - 1)", "max(tanh(t), erfc(t)) - acos(t/4)", "log(t + 4)*sqrt(5 - t)",
          "mod(t, 0.7) == 0"}) {
        Tape tape(Exprs{formula(text)});
        for (int trial = 0; trial < 500; ++trial) {
            const double from = uniform(random);
            const Interval range{from, std::min(4.0, from + std::exp(uniform(random) - 3))};
            const Interval bounds = tape.over(range);
            const double value = tape({}, {std::lerp(range.low, range.high, (uniform(random) + 4) / 8)})[0];
            EXPECT_TRUE(value >= bounds.low && value <= bounds.high) << text << " from " << from;
        }
    }
}

TEST(TimeStructure, FindsJumpsAndKinksHoweverClose) {
    using testing::DoubleNear;
    using testing::Pointwise;
    EXPECT_THAT(structure_of("x*(abs(t - 0.3) < 1e-11)").breaks,
                Pointwise(DoubleNear(1e-16), {0.3 - 1e-11, 0.3, 0.3 + 1e-11}));
    EXPECT_THAT(structure_of("max(t^2, 0.25) + floor(1e20*t/0.8e20)").breaks,
                Pointwise(DoubleNear(1e-15), {0.5, 0.8}));
    EXPECT_EQ(structure_of("sin(t) > 0.999999", 200 * std::numbers::pi).breaks.size(), 200);
    EXPECT_TRUE(structure_of("where(x > t, 1, 2) + t").empty());
    EXPECT_FALSE(structure_of("floor(1e6*t)").complete);
}

TEST(TimeStructure, FewStepsIntegratePulsesAndWavesInAnyUnits) {
    EXPECT_NEAR(integral_on_steps("where(1.2 < t < 1.2 + 1e-9, 1e9, 0)", 2, 10), 1, 1e-6);
    EXPECT_NEAR(integral_on_steps("3 + x*exp(-((t - 0.77)/1e-7)^2)*1e7", 1, 100),
                3 + std::sqrt(std::numbers::pi), 2e-3);
    EXPECT_NEAR(integral_on_steps("exp(-((t - 3e-21)/1e-26)^2 - x + 1)*1e26", 1e-20, 100),
                std::sqrt(std::numbers::pi), 2e-3);
    EXPECT_NEAR(integral_on_steps("(x > 9 + t) + exp(-((t - 0.4)/1e-5)^2 - x + 1)*1e5", 1, 100),
                std::sqrt(std::numbers::pi), 2e-3);
    EXPECT_NEAR(integral_on_steps("cos(6.283185307179586*t)", 1280, 20), 0, 0.05);
}

TEST(TimeStructure, GradesStepsTowardAPole) {
    EXPECT_THAT(structure_of("x/(1 - t)").poles, testing::ElementsAre(1));
    EXPECT_THAT(structure_of("log(abs(t - 0.3))").poles, testing::ElementsAre(0.3));
    EXPECT_TRUE(structure_of("sqrt(t) + 1/(1.001 - t)").poles.empty());
    EXPECT_NEAR(integral_on_steps("1/sqrt(t)", 1, 100), 2, 5e-4);
}

TEST(TimeStructure, KeepsTheNominalTimesInEitherDirection) {
    for (const std::vector<double>& nominal : {even_times(0, 1, 8), even_times(1, 0.1, 9)}) {
        const StepTimes fitted = structure_of("(t > 0.5) + (t > 0.33)").fitted(nominal, 0.1);
        EXPECT_EQ(fitted.times.size(), nominal.size() + 1);
        for (std::size_t k = 0; k < nominal.size(); ++k)
            EXPECT_EQ(fitted.times[fitted.nominal[k]], nominal[k]);
    }
}

}  // namespace
}  // namespace driftback::test
