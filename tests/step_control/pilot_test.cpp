#include "step_control/pilot.hpp"

#include <gmock/gmock.h>

#include "support/runs.hpp"

namespace driftback::test {
namespace {

/// Of Euler's scheme from x = 1, for a user whose x is 5 + 2 x.
std::pair<StepChoice, PilotCursor> pilot_of(const Sde& sde, const StepGoal& goal,
                                            const Communicator& comm = Communicator::self()) {
    const Mixture start = gaussian({1}, 0);
    StepFamily family{{}, [](int steps) { return even_times(0, 1, steps); }};
    family.dynamics = {sde, {0, 1}};
    const Typical typical(sde, {}, start);
    const Units units{{5}, {2}};
    Pilot pilot(comm, {family, goal, typical, units});
    State state;
    for (;;) {
        const auto draw_start = [&](Field& x) { draw(start, {1, Purpose::forward_start}, x.owned(), x); };
        if (const std::optional<StepChoice> choice = pilot.advance(state, draw_start, 1))
            return {*choice, pilot.cursor()};
    }
}

// Euler's mean for dX = −X dt + dW is (1 − h)ⁿ, and its variance the geometric sum h Σ (1 − h)^2k.
TEST(Pilot, FindsEulersKnownBiasInTheUsersUnits) {
    for (const int steps : {3, 50, 777}) {
        const double h = 1.0 / steps;
        const StepChoice choice =
            pilot_of(typed_sde({"-x"}, {"1"}), {.particles = 100000, .steps = steps}).first;
        const double mean = 2 * (std::exp(-1) - std::pow(1 - h, steps));
        const double deviation =
            2 * (std::sqrt((1 - std::pow(1 - h, 2 * steps)) / (2 - h)) - std::sqrt(-std::expm1(-2) / 2));
        EXPECT_NEAR(choice.errors[0].size / mean, 1.05, 0.2) << steps;
        EXPECT_NEAR(choice.errors[1].size / deviation, 1.05, 0.2) << steps;
    }
}

TEST(Pilot, MeetsAToleranceWithLittleToSpareOrSaysWhyNot) {
    const StepChoice met = pilot_of(typed_sde({"-x"}, {"0"}), {.particles = 1000, .tolerance = 1e-3}).first;
    EXPECT_EQ(met.outcome, StepChoice::Outcome::settled);
    EXPECT_THAT(2 * (std::exp(-1) - std::pow(1 - 1.0 / met.steps, met.steps)),
                testing::AllOf(testing::Lt(1e-3), testing::Gt(0.5e-3)));
    EXPECT_EQ(pilot_of(typed_sde({"-x"}, {"0"}), {.particles = 1000, .tolerance = 1e-12}).first.outcome,
              StepChoice::Outcome::out_of_reach);
}

TEST(Pilot, NeverHasMoreParticlesThanTheEnsemble) {
    const auto [choice, cursor] =
        pilot_of(typed_sde({"sin(9*x)"}, {"1"}), {.particles = 40, .steps = 20, .pilot_particles = 5000});
    EXPECT_GE(cursor.levels.size(), 3);
    EXPECT_THAT(cursor.levels, testing::Each(testing::Field(&PilotLevel::particles, 40)));
}

TEST(Pilot, GivesTheSameBitsAcrossRanks) {
    const Sde sde = typed_sde({"x - x^3"}, {"1"});
    const StepChoice alone = pilot_of(sde, {.particles = 5000}).first;
    const StepChoice shared = pilot_of(sde, {.particles = 5000}, Communicator::world()).first;
    EXPECT_EQ(shared.steps, alone.steps);
    EXPECT_EQ(shared.errors[1].size, alone.errors[1].size);
}

}  // namespace
}  // namespace driftback::test
