#include <gmock/gmock.h>

#include <cmath>

#include "measure/column_moments.hpp"
#include "measure/exits.hpp"
#include "measure/linear_sde.hpp"
#include "measure/moments.hpp"
#include "measure/step_choice.hpp"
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
    Exits exits{{0}, 1000000, 0.01};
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

PilotResult pilot_of(const Dynamics& dynamics, Count particles) {
    const auto end = [&](Coupling coupling) {
        return PilotEnd{run(dynamics, gaussian({1}, 0), Scalar::float64, particles, coupling), {}};
    };
    return assess_pilot(dynamics, {{5}, {2}}, {end(Coupling::coarse), end(Coupling::fine)});
}

// Euler's mean for dX = −X dt + dW is (1 − h)ⁿ, and its variance the geometric sum h Σ (1 − h)^2k.
TEST(Pilot, FindsEulersKnownBiasInTheUsersUnits) {
    const Dynamics dynamics{typed_sde({"-x"}, {"1"}), even_times(0, 1, 50)};
    const PilotResult pilot = pilot_of(dynamics, 8000);
    const double mean = 2 * (std::pow(0.98, 50) - std::exp(-1));
    const double deviation =
        2 * (std::sqrt((1 - std::pow(0.98, 100)) / 1.98) - std::sqrt(-std::expm1(-2) / 2));
    EXPECT_NEAR(pilot.mean[0].value, mean, z_limit * pilot.mean[0].error + 0.02 * std::abs(mean));
    EXPECT_NEAR(pilot.deviation[0].value, deviation, z_limit * pilot.deviation[0].error + 0.02 * deviation);
    EXPECT_LT(pilot.mean[0].error, std::abs(mean) / 30);
}

std::pair<StepOutcome, int> choice_for(const Sde& sde, double tolerance) {
    const StepGoal goal{tolerance, 1000, 256, 10, 1};
    for (StepSearch search{10, 64};;) {
        const StepOutcome outcome =
            search.take(goal, pilot_of({sde, even_times(0, 1, search.steps)}, search.size));
        if (outcome != StepOutcome::go_on) return {outcome, search.steps};
    }
}

TEST(StepSearch, MeetsAToleranceWithLittleToSpareOrSaysWhyNot) {
    const auto [outcome, steps] = choice_for(typed_sde({"-x"}, {"0"}), 1e-3);
    EXPECT_EQ(outcome, StepOutcome::met);
    EXPECT_THAT(2 * (std::exp(-1) - std::pow(1 - 1.0 / steps, steps)),
                testing::AllOf(testing::Lt(1e-3), testing::Gt(0.5e-3)));
    EXPECT_EQ(choice_for(typed_sde({"-x"}, {"0"}), 1e-12).first, StepOutcome::out_of_reach);
}

}  // namespace
}  // namespace driftback::test
