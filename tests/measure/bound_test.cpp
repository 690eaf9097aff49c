#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "formula/tape.hpp"
#include "measure/bound.hpp"
#include "measure/lipschitz.hpp"
#include "metrics/start_gap.hpp"
#include "support/runs.hpp"

namespace driftback {
namespace {

/// Those of N(1, 0.5²) under `vp`, with an error of 0.2 in the score. `planted` puts g for the g² outside I.
BoundTerms tight_terms(bool planted) {
    const Preset sde;
    BoundTerms terms{even_times(0, 1, 1000), Points(0, 2), {}, {}};
    for (const double t : terms.times) {
        terms.b.values.resize(terms.b.values.size() + 2, planted ? 0.04 / sde.g_squared(t).value() : 0.04);
        terms.l_s.push_back(-1 / (0.25 * sde.m(t) * sde.m(t) + sde.v(t)));
    }
    return terms;
}

MeasuredDistance measured_as(double w2, double floor) {
    return {{{w2, 0.0004, {}}, {floor, 0.0001, {}}, 0, {}}, Distance::withheld("none"), false, 0.003, 0.72};
}

TEST(Bound, GForGSquaredMakesTheTightCaseViolated) {
    const Logged right = bounds_of(preset_sde({}, 1), tight_terms(false)).theorem;
    const Logged wrong = bounds_of(preset_sde({}, 1), tight_terms(true)).theorem;
    EXPECT_NEAR(std::exp(right.log), 0.151412, 1e-5);
    EXPECT_NEAR(std::exp(wrong.log), 0.0727, 1e-4);
    EXPECT_EQ(verdict_on(right, measured_as(0.1517, 0.001)), "holds");
    EXPECT_EQ(verdict_on(wrong, measured_as(0.1517, 0.001)), "violated");
    EXPECT_EQ(verdict_on(right, measured_as(0.25, 0.2)), "unresolved");
    EXPECT_EQ(verdict_on({900}, measured_as(0.1517, 0.001)), "vacuous");
}

TEST(Bound, TheSearchClimbsToAPeakThatTheSampleMisses) {
    const Points sample = draw(centred_gaussian(2), {1, Purpose::forward_start}, {0, 100});
    const ScoreInUse field{{test::formula("tanh(20*(x - 0.3)) - 2*x + 3*y"), test::formula("-3*x - 50*y")},
                           {}};
    EXPECT_NEAR(LipschitzSearch(field, LipschitzSearch::Kind::one_sided, false, Points(0, 2), 1)(sample, 0),
                18, 1e-3);
    const ScoreInUse shear{{test::formula("x + t*y"), test::formula("y")}, {}};
    EXPECT_TRUE(is_affine(shear.formula, false));
    EXPECT_FALSE(is_affine({test::formula("x < 0")}, false));
    EXPECT_NEAR(LipschitzSearch(shear, LipschitzSearch::Kind::two_sided, true, Points(0, 2), 1)(sample, 1),
                std::numbers::phi, 1e-12);
}

TEST(Bound, TheStartsDistancesAreExactBetweenGaussians) {
    EXPECT_NEAR(coupled_w2(test::gaussian({3, 0}, 3), centred_gaussian(2)), std::sqrt(17), 1e-12);
    EXPECT_NEAR(*convex_kl(test::gaussian({3}, 2), centred_gaussian(1)), 6 - std::log(2), 1e-12);
    EXPECT_NEAR(coupled_w2(test::ring(1), centred_gaussian(2)), 2, 1e-7);
}

}  // namespace

}  // namespace driftback
