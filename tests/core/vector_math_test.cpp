#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <numbers>

#include "core/sweeps.hpp"

namespace driftback::test {
namespace {

class VectorMath : public testing::TestWithParam<Scalar> {
protected:
    /// The largest error against libm in long double, in units of the precision's epsilon.
    static double worst_error(Function function, const std::function<double(double)>& argument,
                              const std::function<long double(long double)>& exact, bool relative) {
        std::vector<double> x(100001);
        for (std::size_t i = 0; i < x.size(); ++i) x[i] = argument(static_cast<double>(i) / 100000);
        const std::vector<double> y = evaluate(function, GetParam(), x);
        long double worst = 0;
        for (std::size_t i = 0; i < x.size(); ++i) {
            const long double expected = exact(x[i]);
            if (!std::isfinite(y[i])) return INFINITY;
            if (y[i] != expected)
                worst = std::max(worst, std::abs((y[i] - expected) / (relative ? expected : 1)));
        }
        return static_cast<double>(worst) / (GetParam() == Scalar::float32 ? 0x1p-23 : 0x1p-52);
    }
};

TEST_P(VectorMath, LogarithmIsGoodToAFewPlaces) {
    const auto exact = [](long double u) { return -2 * std::log(u); };
    EXPECT_LT(
        worst_error(Function::minus_two_log, [](double s) { return std::exp2(-52 * s); }, exact, true), 4);
    EXPECT_LT(worst_error(Function::minus_two_log, [](double s) { return 1 - s * s / 2; }, exact, true), 4);
}

TEST_P(VectorMath, SineAndCosineAreGoodToAFewPlaces) {
    const auto angle = [](double s) { return s - 0.5; };
    constexpr long double pi = std::numbers::pi_v<long double>;
    EXPECT_LT(worst_error(Function::sin_pi, angle, [](long double t) { return std::sin(pi * t); }, true), 4);
    EXPECT_LT(worst_error(Function::cos_pi, angle, [](long double t) { return std::cos(pi * t); }, false), 4);
}

TEST_P(VectorMath, ExponentialIsGoodToAFewPlaces) {
    const auto exact = [](long double x) { return std::exp2(x); };
    EXPECT_LT(worst_error(Function::exp2_nonpositive, [](double s) { return -79.7 * s; }, exact, true), 4);
}

TEST_P(VectorMath, ExponentialOfMinusInfinityIsNegligibleButNotSubnormal) {
    std::vector<double> x = {-INFINITY, -1e30};
    for (const double y : evaluate(Function::exp2_nonpositive, GetParam(), x)) {
        EXPECT_LT(y, 1e-24);
        EXPECT_GT(y, GetParam() == Scalar::float32 ? 1e-30 : 1e-200);
    }
}

INSTANTIATE_TEST_SUITE_P(Precisions, VectorMath, testing::Values(Scalar::float32, Scalar::float64));

}  // namespace
}  // namespace driftback::test
