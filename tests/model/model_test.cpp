#include <gmock/gmock.h>

#include "model/draw.hpp"
#include "model/preset.hpp"
#include "model/units.hpp"
#include "support/samples.hpp"

namespace driftback::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

TEST(Preset, MeanAndVarianceSolveTheirEquations) {
    for (const auto kind : {Preset::Kind::vp, Preset::Kind::subvp, Preset::Kind::ve}) {
        const Preset sde{kind, 1.7, 0.3, 6, 0.02, 9};
        EXPECT_EQ(sde.m(0), 1);
        EXPECT_EQ(sde.v(0), 0);
        for (const double t : {0.01, 0.4, 1.7}) {
            const double h = 1e-6;
            EXPECT_NEAR((sde.m(t + h) - sde.m(t - h)) / (2 * h), sde.slope(t).value() * sde.m(t), 1e-8);
            EXPECT_NEAR((sde.v(t + h) - sde.v(t - h)) / (2 * h),
                        2 * sde.slope(t).value() * sde.v(t) + sde.g_squared(t).value(), 1e-6);
        }
    }
}

TEST(Preset, DefaultsEndWhereTheirDefinitionsSay) {
    EXPECT_NEAR(Preset{}.m(1), std::exp(-10.05 / 2), 1e-15);
    EXPECT_NEAR(Preset{Preset::Kind::ve}.v(1), 2500 - 1e-4, 1e-10);
}

TEST(Draw, FollowsTheWeightsMeansAndTiltedCovariances) {
    const Mixture law{{0.2, 0.5, 0.3},
                      rows(2, {-100, 0, 0, 1, 100, 2}),
                      rows(2, {1, 1, 4, 0.25, 0, 0}),
                      rows(2, {1, 0, 0, 1, 0.6, 0.8, -0.8, 0.6, 1, 0, 0, 1})};
    const Points x = draw(law, {1, Purpose::forward_start}, {0, 200000});
    const auto in_mode = [&](Count i, int mode) {
        return std::abs(x[i][0] - law.means[mode][0]) < 50 ? 1.0 : 0.0;
    };
    for (int mode = 0; mode < 3; ++mode) {
        EXPECT_LT(z_score(x.size(), law.weights[mode], [&](Count i) { return in_mode(i, mode); }), z_limit);
    }
    const auto middle = [&](int a, int b) {
        return [&, a, b](Count i) { return in_mode(i, 1) * (x[i][a] - a) * (x[i][b] - b); };
    };
    EXPECT_LT(z_score(x.size(), 0.5 * (4 * 0.36 + 0.25 * 0.64), middle(0, 0)), z_limit);
    EXPECT_LT(z_score(x.size(), 0.5 * (4 - 0.25) * 0.48, middle(0, 1)), z_limit);
    EXPECT_LT(z_score(x.size(), 0.5 * (4 * 0.64 + 0.25 * 0.36), middle(1, 1)), z_limit);
}

TEST(Draw, DependsOnlyOnTheId) {
    const Stream stream{5, Purpose::measure_data};
    EXPECT_EQ(draw(ring(), stream, {0, 1000}).slice({333, 77}).values,
              draw(ring(), stream, {333, 77}).values);
}

TEST(Units, StandardiseByWeightAndBringAConstantColumnBackExactly) {
    const Cloud cloud = distinct({rows(2, {1, 0.1, 5, 0.1, 1, 0.1, 9, 0.1}), {2, 1, 1, 0}});
    EXPECT_THAT(cloud.weights, ElementsAre(0.75, 0.25));
    const Units units = Units::standardising(cloud);
    EXPECT_THAT(units.shift, ElementsAre(2, 0.1));
    EXPECT_THAT(units.scale, ElementsAre(DoubleNear(std::sqrt(3), 1e-15), 0));
    Points points = rows(2, {1, 7});
    units.to_user(points);
    EXPECT_THAT(points.values, ElementsAre(DoubleNear(2 + std::sqrt(3), 1e-15), 0.1));
}

}  // namespace
}  // namespace driftback::test
