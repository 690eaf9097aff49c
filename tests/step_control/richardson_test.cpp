#include "step_control/richardson.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace driftback::test {
namespace {

/// Those of the bias 2^(−order · level), with noise of this size.
std::vector<Difference> differences_of(double order, int levels, double noise, int seed = 0) {
    std::mt19937 random(seed);
    std::normal_distribution<double> normal;
    std::vector<Difference> differences;
    differences.reserve(levels);
    for (int j = 0; j < levels; ++j)
        differences.push_back(
            {std::exp2(-order * j) * (1 - std::exp2(-order)) + noise * normal(random), noise});
    return differences;
}

TEST(Richardson, MeasuresAnOrderBelowTheExpectedOne) {
    for (const double order : {0.25, 0.5, 1.0, 2.0}) {
        const Richardson estimate(differences_of(order, 5, 1e-5), {2, 2});
        for (const double level : {1.0, 4.0, 6.0})
            EXPECT_NEAR(estimate.at(level).size / std::exp2(-order * level), 1.05, 0.3)
                << order << " at " << level;
        EXPECT_TRUE(estimate.converging());
    }
}

TEST(Richardson, CarriesTheBiasDownToLevelsThatAreAllNoise) {
    for (int seed = 0; seed < 50; ++seed) {
        const Richardson estimate(differences_of(1, 7, 0.03, seed), {1, 2});
        EXPECT_NEAR(std::log2(estimate.at(8).size), -8, 2.5) << seed;
        EXPECT_LT(estimate.at(9).size, estimate.at(8).size);
    }
}

TEST(Richardson, KnowsWhenConvergenceHasNotSetIn) {
    const std::vector<Difference> flat = {{0.1, 1e-3}, {0.102, 1e-3}, {0.099, 1e-3}, {0.1, 1e-3}};
    const Richardson estimate(flat, {1, 2});
    EXPECT_FALSE(estimate.converging());
    EXPECT_GT(estimate.at(3).size, 0.5);
}

TEST(Richardson, IsNotFooledByADifferenceThatChangesSign) {
    const std::vector<Difference> crossing = {{1, 0}, {0.12, 0}, {1e-9, 0}};
    EXPECT_GT(Richardson(crossing, {2, 2}).at(3).size, 1e-3);
}

}  // namespace
}  // namespace driftback::test
