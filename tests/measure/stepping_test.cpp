#include <gmock/gmock.h>

#include <cmath>

#include "ensemble/exits.hpp"
#include "measure/column_moments.hpp"
#include "measure/linear_sde.hpp"
#include "measure/moments.hpp"
#include "support/runs.hpp"

namespace driftback::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

TEST(ColumnSums, AgreeWithTheFullMomentsFarFromTheOrigin) {
    const Field x = start_from(gaussian({1e6, -3}, 2), Scalar::float64, 5000);
    Field exits("exits", Scalar::float64, 5000, 1, {0, 5000});
    Points steps(5000, 1);
    for (Count i = 0; i < 5000; ++i) steps[i][0] = x.points({i, 1})[0][1] > -3 || i < 300 ? 7 : 0;
    exits.set_points(0, steps);
    ColumnSums sums(x.owned(), x.points({0, 1}).values);
    sums.add({x, &exits});
    const ColumnMoments quick = sums.result(Communicator::self());
    const Moments full = ensemble_moments(Communicator::self(), x, &exits);
    EXPECT_EQ(quick.count, std::ranges::count(steps.values, 0));
    EXPECT_NEAR(full.mean[1], -3 - 2 * std::sqrt(2 / std::numbers::pi), z_limit * full.mean_error[1]);
    for (int c = 0; c < 2; ++c) {
        EXPECT_NEAR(quick.mean[c].value, full.mean[c], 1e-9);
        EXPECT_NEAR(quick.mean[c].error, full.mean_error[c], 1e-12);
        EXPECT_NEAR(quick.variance[c].value, full.covariance[c][c], 1e-11);
        EXPECT_NEAR(quick.variance[c].error, full.covariance_error[c][c], 1e-11);
    }
}

/// The exits of 10⁶ particles with this survival curve, in steps of 0.01.
ExitSummary exits_of(double t_end, const std::function<double(double)>& survival) {
    Exits exits{{0}, 1000000, even_times(0, t_end, static_cast<int>(std::lround(t_end * 100)))};
    const auto inside = [&](int step) { return std::llround(1e6 * survival(step * 0.01)); };
    for (int step = 1; step <= std::lround(t_end * 100); ++step)
        exits.counts.push_back(inside(step - 1) - inside(step));
    return summarise(exits);
}

TEST(Exits, TheMeanAllowsForAFewSurvivorsAndIsWithheldForMany) {
    const auto decay = [](double t) { return std::exp(-2 * t); };
    const ExitSummary late = exits_of(1.5, decay);
    EXPECT_NEAR(late.escape_rate.value, 2, 1e-4);
    EXPECT_NEAR(late.time_inside.value, (1 - std::exp(-3)) / 2, 1e-4);
    EXPECT_NEAR(late.exit_time.value, 0.5, 1e-4);
    const ExitSummary early = exits_of(0.5, decay);
    EXPECT_THAT(early.exit_time.reason, testing::HasSubstr("367879 of 1000000 particles have not left"));
    EXPECT_NEAR(early.escape_rate.value, 2, 1e-4);
}

TEST(Exits, ATailWithNoRateGivesNeitherRateNorMean) {
    const ExitSummary summary = exits_of(100, [](double t) { return 1 / std::sqrt(1 + t); });
    EXPECT_THAT(summary.escape_rate.reason, testing::HasSubstr("still changing"));
    EXPECT_FALSE(summary.exit_time.exists());
}

TEST(Exits, NoEscapeGivesTheRuleOfThree) {
    const ExitSummary summary = exits_of(2, [](double) { return 1; });
    EXPECT_FALSE(summary.escape_rate.exists());
    EXPECT_NEAR(*summary.rate_bound, 3e-6, 1e-12);
    EXPECT_GT(summary.survival.error, 0);
}

const LinearSde oscillator{rows(2, {0, 1, -1, -0.5}), {0, 0.3}, rows(1, {0, 1})};

TEST(LinearSde, TheOscillatorHasItsKnownStationaryLaw) {
    const auto law = oscillator.stationary();
    EXPECT_THAT(law->mean, Pointwise(DoubleNear(1e-12), {0.3, 0.0}));
    EXPECT_THAT(law->covariance.values, Pointwise(DoubleNear(1e-12), {1.0, 0.0, 0.0, 1.0}));
    EXPECT_THAT(law->reverse_matrix->values, Pointwise(DoubleNear(1e-12), {0.0, 1.0, -1.0, 0.5}));
    EXPECT_FALSE((LinearSde{rows(2, {0, 1, -1, 0}), {0, 0}, rows(1, {0, 1})}.stationary()));
    EXPECT_FALSE((LinearSde{rows(2, {-1, 0, 0, -1}), {0, 0}, rows(1, {1, 2})}.stationary()->reverse_matrix));
}

TEST(LinearSde, IntegratedBrownianMotionHasItsClosedFormAtAnyTime) {
    const LinearSde sde{rows(2, {0, 1, 0, 0}), {0, 2}, rows(1, {0, 1})};
    for (const double t : {1e-5, 1.0, 300.0}) {
        const Moments law = moments_of(sde.law_at(gaussian({1, 3}, 0), t));
        EXPECT_NEAR(law.mean[0] / (1 + 3 * t + t * t), 1, 1e-12);
        EXPECT_NEAR(law.covariance[0][0] / (t * t * t / 3), 1, 1e-9);
        EXPECT_NEAR(law.covariance[0][1] / (t * t / 2), 1, 1e-9);
        EXPECT_FALSE(sde.flat_direction(gaussian({1, 3}, 0), t));
    }
}

TEST(LinearSde, StabilityDoesNotDependOnTheUnits) {
    for (const double unit : {1e-30, 1.0, 1e25}) {
        const LinearSde sde{rows(2, {0, 1 / unit, -unit, -0.5}), {0, 0}, rows(1, {0, unit})};
        const auto law = sde.stationary();
        ASSERT_TRUE(law);
        EXPECT_NEAR(law->covariance[0][0], 1, 1e-10);
        EXPECT_NEAR(law->covariance[1][1] / (unit * unit), 1, 1e-10);
    }
}

}  // namespace
}  // namespace driftback::test
