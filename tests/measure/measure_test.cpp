#include <gmock/gmock.h>

#include "measure/moments.hpp"
#include "support/comparisons.hpp"

namespace driftback::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

TEST(Moments, OfFourPointsFarFromTheOriginAreExact) {
    Field field("x", Scalar::float64, 4, 2, {0, 4});
    field.copy_from_host({0, 4},
                         std::vector{1e9 + 1, 0.0, 1e9 + 3, 4e-20, 1e9 + 1, 0.0, 1e9 + 3, 0.0}.data());
    const Moments moments = ensemble_moments(Communicator::self(), field);
    EXPECT_THAT(moments.mean, ElementsAre(1e9 + 2, DoubleNear(1e-20, 1e-35)));
    EXPECT_THAT(moments.covariance.values,
                ElementsAre(1, DoubleNear(1e-20, 1e-35), DoubleNear(1e-20, 1e-35), DoubleNear(3e-40, 1e-55)));
}

TEST(Moments, OfDrawsMatchTheLawsWithTheErrorsOfAGaussian) {
    Mixture law = gaussian(std::vector<double>(20, 3), 2);
    const Moments found = ensemble_moments(Communicator::self(), Case(law, law, 40000).position);
    EXPECT_NEAR(found.mean_error[7], 2.0 / 200, 2e-4);
    EXPECT_NEAR(found.covariance_error[7][7], 4 * std::sqrt(2) / 200, 2e-3);
    EXPECT_NEAR(found.covariance_error[7][19], 4.0 / 200, 1e-3);

    law = {{0.3, 0.7},
           rows(2, {0, 1, 2, -1}),
           rows(2, {1, 2, 4, 0.25}),
           rows(2, {1, 0, 0, 1, 0.6, 0.8, -0.8, 0.6})};
    const Moments exact = moments_of(law);
    const Moments drawn = ensemble_moments(Communicator::self(), Case(law, law, 400000).position);
    for (int k = 0; k < 4; ++k) {
        expect_near({drawn.mean[k / 2], drawn.mean_error[k / 2], {}}, exact.mean[k / 2]);
        expect_near({drawn.covariance.values[k], drawn.covariance_error.values[k], {}},
                    exact.covariance.values[k]);
    }
}

}  // namespace
}  // namespace driftback::test
