#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "support/runs.hpp"

namespace driftback::test {
namespace {

using std::numbers::pi;

Dynamics walled(Sde sde, int steps, Boundary lower, Boundary upper, double t_end = 1) {
    Dynamics dynamics{std::move(sde), even_times(0, t_end, steps)};
    dynamics.domain.axes.assign(dynamics.dimension(), {{lower, 0}, {upper, 1}});
    return dynamics;
}

// Folding is exact for Brownian motion, even in steps longer than the box.
TEST(Walls, MirroredAndWrappedModesDecayAtTheirRates) {
    for (const auto& [kind, k] : {std::pair{Boundary::reflecting, pi}, {Boundary::periodic, 2 * pi}}) {
        for (const double g : {0.3, 3.0}) {
            const Points x = run(walled(typed_sde({"0"}, {std::to_string(g)}), 2, kind, kind),
                                 gaussian({0.1}, 0), Scalar::float32, 20000);
            EXPECT_THAT(x.values, testing::Each(testing::DoubleNear(0.5, 0.5)));
            EXPECT_LT(z_score(x.size(), std::cos(0.1 * k) * std::exp(-k * k * g * g / 2),
                              [&, k = k](Count i) { return std::cos(k * x[i][0]); }),
                      z_limit);
        }
    }
}

// With no drift and no flux through the walls the law ends uniform. A plain mirror would crowd two corners.
TEST(Walls, CorrelatedNoiseEndsUniformInALargeSample) {
    const Sde sde = typed_sde({"0", "0"}, {"1", "0", "0.8", "0.6"});
    const Points x = run(walled(sde, 3000, Boundary::reflecting, Boundary::reflecting, 3),
                         gaussian({0.5, 0.5}, 0), Scalar::float32, 20000);
    EXPECT_LT(z_score(x.size(), 0, [&](Count i) { return (x[i][0] - 0.5) * (x[i][1] - 0.5); }), z_limit);
}

// For one wall the bridge is exact in a single step: by reflection, P(stay) = erf(x / √2t).
TEST(Walls, OneStepAbsorbsAsManyAsTheWholePathWould) {
    Points exits;
    const Points x = run(walled(typed_sde({"0"}, {"1"}), 1, Boundary::absorbing, Boundary::open),
                         gaussian({0.7}, 0), Scalar::float64, 20000, Coupling::none, &exits);
    EXPECT_LT(z_score(x.size(), std::erfc(0.7 / std::sqrt(2)), [&](Count i) { return exits[i][0]; }),
              z_limit);
    for (Count i = 0; i < x.size(); ++i) ASSERT_EQ(x[i][0] == 0, exits[i][0] == 1);
}

TEST(Walls, ParticlesRestAtTheWallThatTookThem) {
    Points exits;
    const Points x = run(walled(typed_sde({"0"}, {"1"}), 400, Boundary::absorbing, Boundary::absorbing, 4),
                         gaussian({0.3}, 0), Scalar::float32, 8000, Coupling::none, &exits);
    EXPECT_THAT(x.values, testing::Each(testing::AnyOf(0, 1)));
    EXPECT_LT(z_score(x.size(), 0.3, [&](Count i) { return x[i][0]; }), z_limit);
    const std::vector<double> times = even_times(0, 4, 400);
    EXPECT_LT(z_score(x.size(), 0.3 * 0.7, [&](Count i) { return exit_time_of(exits[i][0], times); }),
              z_limit);
}

TEST(Walls, AMirrorBehindDoublesTheInterval) {
    Points exits;
    run(walled(typed_sde({"0"}, {"1"}), 600, Boundary::reflecting, Boundary::absorbing, 12),
        gaussian({0.5}, 0), Scalar::float64, 4000, Coupling::none, &exits);
    const std::vector<double> times = even_times(0, 12, 600);
    EXPECT_LT(z_score(exits.size(), 0.75, [&](Count i) { return exit_time_of(exits[i][0], times); }),
              z_limit);
}

TEST(Accumulators, FewStepsGiveBrowniansMaximumAndItsArea) {
    Dynamics dynamics{typed_sde({"0"}, {"1"}), even_times(0, 1, 4)};
    dynamics.observables = {
        {"max", "area"},
        variables(2, 1),
        {{Accumulator::Kind::maximum, formula("x")}, {Accumulator::Kind::integral, formula("x^2 + t")}}};
    const Points end = run(dynamics, gaussian({0}, 0), Scalar::float64, 20000);
    EXPECT_LT(z_score(end.size(), std::sqrt(2 / pi), [&](Count i) { return end[i][1]; }), z_limit);
    EXPECT_LT(z_score(end.size(), 1, [&](Count i) { return end[i][2]; }), z_limit);
    dynamics.observables = {};
    EXPECT_EQ(run(dynamics, gaussian({0}, 0), Scalar::float64, 1)[0][0], end[0][0]);
}

}  // namespace
}  // namespace driftback::test
