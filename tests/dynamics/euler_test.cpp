#include <gmock/gmock.h>

#include <cmath>
#include <tuple>

#include "dynamics/step.hpp"
#include "support/runs.hpp"

namespace driftback::test {
namespace {

Dynamics forward(const Preset& sde, int dimension, int steps) {
    return {preset_sde(sde, dimension), even_times(0, sde.t_end, steps)};
}

Dynamics reverse(const Preset& sde, const Mixture& law, int steps, double error = 0, double eta = 1) {
    const int d = law.dimension();
    return {reversed(preset_sde(sde, d), plus(score_call(d), error, Exprs(d, 1)), eta),
            even_times(sde.t_end, 0, steps), 1, Method::euler, ExactLaw{&law, sde}};
}

void expect_gaussian(const Points& x, double mean, double variance) {
    const Count n = std::ssize(x.values);
    EXPECT_LT(z_score(n, mean, [&](Count i) { return x.values[i]; }), z_limit);
    EXPECT_LT(z_score(n, variance, [&](Count i) { return std::pow(x.values[i] - mean, 2); }), z_limit);
}

class Presets : public testing::TestWithParam<std::tuple<Preset::Kind, Scalar>> {
protected:
    Preset sde_{std::get<0>(GetParam()), 0.7, 0.1, 4, 0.05, 3};
    Scalar precision_ = std::get<1>(GetParam());
};

// The steps are many enough for the bias to be under one standard error.
TEST_P(Presets, ForwardReachesTheClosedForm) {
    const double m = sde_.m(0.7);
    expect_gaussian(run(forward(sde_, 3, 2000), gaussian({1, 1, 1}, 0.5), precision_, 20000), m,
                    m * m / 4 + sde_.v(0.7));
}

TEST_P(Presets, ReverseReturnsTheDataForAnyEta) {
    const Mixture law = gaussian({1, 1}, 0.5);
    for (const double eta : {0.0, 1.0, 1.5}) {
        expect_gaussian(
            run(reverse(sde_, law, 2000, 0, eta), law.noised(sde_.m(0.7), sde_.v(0.7)), precision_, 30000), 1,
            0.25);
    }
}

TEST_P(Presets, ExactTransitionsNeedOnlyThreeSteps) {
    Dynamics dynamics = forward(sde_, 2, 3);
    dynamics.method = Method::exact;
    const double m = sde_.m(0.7);
    expect_gaussian(run(dynamics, gaussian({1, 1}, 0.5), precision_, 20000), m, m * m / 4 + sde_.v(0.7));
}

TEST_P(Presets, BitsDoNotDependOnHowIdsAndStepsAreCut) {
    const Mixture law = ring();
    const Dynamics dynamics = reverse(sde_, law, 23);
    Field position = start_from(law, precision_, 1003);
    Integrator integrator(dynamics, precision_);
    for_pieces(position.owned(), 333, [&](IdRange ids) {
        for_pieces({0, 23}, 3 + ids.first % 5, [&](IdRange steps) {
            integrator.advance({&position}, ids, static_cast<int>(steps.first),
                               static_cast<int>(steps.end()));
        });
    });
    EXPECT_EQ(position.points(position.owned()).values, run(dynamics, law, precision_, 1003).values);
}

INSTANTIATE_TEST_SUITE_P(All, Presets,
                         testing::Combine(testing::Values(Preset::Kind::vp, Preset::Kind::subvp,
                                                          Preset::Kind::ve),
                                          testing::Values(Scalar::float32, Scalar::float64)));

TEST(Euler, TakesItsCoefficientsWhereEachStepStarts) {
    const Mixture law = gaussian({1}, 0.5);
    const Preset sde;
    double mean = 0;
    double variance = 1;
    for (int k = 10; k > 0; --k) {
        const double t = k / 10.0;
        const double h = (0.1 + 19.9 * t) / 10;
        const double spread = sde.m(t) * sde.m(t) / 4 + sde.v(t);
        const double factor = 1 + h / 2 - h / spread;
        mean = factor * mean + h * sde.m(t) / spread;
        variance = factor * factor * variance + h;
    }
    expect_gaussian(run(reverse(sde, law, 10), gaussian({0}, 1), Scalar::float64, 1000000), mean, variance);
}

/// With the same noise, a constant error in a Gaussian's score moves every particle by the same amount.
double shift_by_error(int steps, double eta) {
    const Mixture law = gaussian({1}, 0.5);
    const auto end = [&](double error) {
        return run(reverse({}, law, steps, error, eta), law, Scalar::float64, 1)[0][0];
    };
    return end(0.2) - end(0);
}

TEST(Euler, ScoreErrorShiftsTheMeanByTheKnownAmountAtFirstOrder) {
    for (const auto& [eta, known] : {std::pair{1.0, 0.151412}, {0.5, 0.336835}, {0.0, 0.531267}}) {
        EXPECT_NEAR(2 * shift_by_error(4000, eta) - shift_by_error(2000, eta), known, 2e-6);
        EXPECT_NEAR(std::log2((shift_by_error(100, eta) - known) / (shift_by_error(200, eta) - known)), 1,
                    0.1);
    }
}

TEST(Euler, BothPrecisionsFollowTheSamePaths) {
    const auto end = [](Scalar precision) {
        return run(forward({}, 3, 100), centred_gaussian(3), precision, 1000).values;
    };
    EXPECT_THAT(end(Scalar::float32), testing::Pointwise(testing::DoubleNear(1e-4), end(Scalar::float64)));
}

TEST(Euler, RingComesBackWithEqualModes) {
    const Mixture law = ring();
    const Points x = run(reverse({}, law, 2000), centred_gaussian(2), Scalar::float32, 20000);
    for (int k = 0; k < 8; ++k) {
        const auto near = [&](Count i) { return squared_distance(x[i], law.means[k], 2) < 0.04 ? 1.0 : 0.0; };
        EXPECT_LT(z_score(x.size(), -std::expm1(-2) / 8, near), z_limit);
    }
}

TEST(Euler, NamesTheFirstStepAndParticleThatOverflow) {
    // Each step multiplies x by 1 − βh/2 = −9, so 1e300 overflows in step 9 and 1e305 in step 4.
    const Dynamics dynamics = forward({Preset::Kind::vp, 1, 400, 400}, 2, 20);
    Field position = start_from(centred_gaussian(2), Scalar::float64, 2000);
    for (const auto& [id, value] : {std::pair{700, 1e300}, {1501, 1e305}, {1777, 1e305}}) {
        position.copy_from_host({id, 1}, std::vector{0.0, value}.data());
    }
    EXPECT_EQ(Integrator(dynamics, Scalar::float64).advance({&position}, {256, 1744}, 0, 20),
              (Divergence{4, 1501}));
}

}  // namespace
}  // namespace driftback::test
