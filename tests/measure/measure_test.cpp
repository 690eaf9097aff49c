#include <gmock/gmock.h>

#include <utility>

#include "measure/copies.hpp"
#include "measure/gelbrich.hpp"
#include "measure/kl.hpp"
#include "measure/start_gap.hpp"
#include "measure/wasserstein.hpp"
#include "model/draw.hpp"
#include "support/samples.hpp"

namespace driftback::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

/// An ensemble drawn from q, to be compared with p.
struct Case {
    Communicator comm;
    Mixture p;
    Field position;
    std::uint64_t seed;

    Case(Mixture data, const Mixture& q, Count n, std::uint64_t key = 1,
         Communicator ranks = Communicator::self(), Scalar precision = Scalar::float64)
        : comm(std::move(ranks)),
          p(std::move(data)),
          position("q", precision, n, p.dimension(), comm.owned(n)),
          seed(key) {
        draw(q, {seed, Purpose::reverse_start}, position.owned(), position);
    }

    Comparison operator*() const { return {comm, position, p, p, Units::identity(p.dimension()), seed}; }
};

void expect_near(const Estimate& estimate, double expected) {
    ASSERT_TRUE(estimate.exists()) << estimate.reason;
    EXPECT_NEAR(estimate.value, expected, z_limit * estimate.error);
}

double excess(const Distance& distance) {
    return (distance.estimate.value - distance.floor.value) /
           std::hypot(distance.estimate.error, distance.floor.error);
}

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

TEST(Gelbrich, MatchesTheClosedFormForTwoByTwoMatrices) {
    // tr (A^½ B A^½)^½ = √(tr AB + 2 √(det A det B))
    const Moments p{{0, 1}, rows(2, {2, 1, 1, 3}), {}, {}};
    const Moments q{{3, 5}, rows(2, {1, -0.5, -0.5, 4}), {}, {}};
    EXPECT_NEAR(Gelbrich(p)(q), std::sqrt(25 + 10 - 2 * std::sqrt(13 + 2 * std::sqrt(5 * 3.75))), 1e-13);
}

TEST(Measures, FindTheKnownDistancesBetweenGaussians) {
    const Case line(gaussian({1}, 0.5), gaussian({1.3}, 0.9), 100000);
    expect_near(sampled_wasserstein(*line, Cost::squared_distance, 100000).estimate, 0.5);
    expect_near(gelbrich_bound(*line).estimate, 0.5);
    const Case plane(gaussian({0, 0}, 0.1), gaussian({3, 4}, 0.1), 20000);
    expect_near(sampled_wasserstein(*plane, Cost::squared_distance, 200).estimate, 5);
    expect_near(sampled_wasserstein(*plane, Cost::distance, 200).estimate, 5);
    expect_near(sliced_wasserstein(*plane).estimate, 5 / std::sqrt(2));
}

TEST(Measures, ErrorBarsMatchTheSpreadOverSeeds) {
    const auto calibration = [](int d, Count n, const auto& measure) {
        std::vector<double> values;
        double error = 0;
        for (std::uint64_t seed = 0; seed < 40; ++seed) {
            const Estimate estimate =
                measure(*Case(centred_gaussian(d), gaussian(std::vector<double>(d, 0.3), 1), n, seed));
            values.push_back(estimate.value);
            error += estimate.error / 40;
        }
        return deviation_of(values) / error;
    };
    // Forty seeds give the spread to 11%.
    const auto honest = DoubleNear(1, z_limit * 0.11);
    EXPECT_THAT(calibration(1, 4000,
                            [](const auto& c) {
                                return sampled_wasserstein(c, Cost::squared_distance, 4000).estimate;
                            }),
                honest);
    EXPECT_THAT(calibration(2, 256,
                            [](const auto& c) {
                                return sampled_wasserstein(c, Cost::squared_distance, 32).estimate;
                            }),
                honest);
    EXPECT_THAT(calibration(3, 2048, [](const auto& c) { return sliced_wasserstein(c).estimate; }), honest);
    EXPECT_THAT(calibration(3, 2048, [](const auto& c) { return gelbrich_bound(c).estimate; }), honest);
    EXPECT_THAT(calibration(1, 8000, [](const auto& c) { return kl_divergences(c).pq; }), honest);
}

TEST(Measures, APerfectSamplerSitsAtEveryFloor) {
    const Case perfect(ring(), ring(), 300000);
    EXPECT_LT(std::abs(excess(sampled_wasserstein(*perfect, Cost::squared_distance, 300))), z_limit);
    EXPECT_LT(std::abs(excess(sliced_wasserstein(*perfect))), z_limit);
    EXPECT_LT(std::abs(excess(gelbrich_bound(*perfect))), z_limit);
    expect_near(kl_divergences(*Case(ring(), ring(), 30000)).qp, 0);
}

TEST(Measures, InHighDimensionW2IsWithheldAndTheOthersStillResolve) {
    const Case narrow(centred_gaussian(64, 0.25), centred_gaussian(64, 0.137), 8000);
    EXPECT_THAT(sampled_wasserstein(*narrow, Cost::squared_distance, 1024).estimate.reason,
                HasSubstr("64 dimensions"));
    EXPECT_GT(excess(sliced_wasserstein(*narrow)), 10);
    EXPECT_GT(excess(gelbrich_bound(*narrow)), 10);
    EXPECT_LT(std::abs(excess(gelbrich_bound(*Case(narrow.p, narrow.p, 8000)))), z_limit);
}

TEST(Kl, TellsTheTwoDirectionsApart) {
    const auto exact = [](double a, double b) { return (a / b - 1 - std::log(a / b)) / 2; };
    const Divergences kl = kl_divergences(*Case(centred_gaussian(1), centred_gaussian(1, 1.5), 400000));
    expect_near(kl.pq, exact(1, 1.5));
    expect_near(kl.qp, exact(1.5, 1));
    EXPECT_GT(kl.qp.value, kl.pq.value);
}

TEST(Kl, CopesWithColumnsOnVeryDifferentScalesAndWithTiesInFloat32) {
    Mixture p = gaussian({0, 0}, 1);
    p.variances.values = {1e-12, 1e12};
    Mixture q = p;
    q.means.values = {3e-7, 0};
    expect_near(kl_divergences(*Case(p, q, 100000)).pq, 0.045);
    const Case coarse(gaussian({1000}, 0.5), gaussian({1000.15}, 0.5), 200000, 1, Communicator::self(),
                      Scalar::float32);
    expect_near(kl_divergences(*coarse).qp, 0.045);
}

// Of estimates that are given, few may miss by over two errors, and none by z_limit.
TEST(Kl, ErrorBarsCoverTheTruthOrTheEstimateIsWithheldInALargeSample) {
    int given = 0;
    int missed = 0;
    std::uint64_t seed = 0;
    for (const int d : {1, 2, 3, 5}) {
        for (const auto& [shift, variance] :
             {std::pair{0.3, 1.0}, {1.0, 1.0}, {2.0, 1.0}, {0.0, 0.8}, {0.0, 0.49}, {0.5, 1.5}, {0.0, 0.1}}) {
            Mixture q = centred_gaussian(d, variance);
            q.means[0][0] = shift;
            const Divergences kl =
                kl_divergences(*Case(centred_gaussian(d), q, d < 3 ? 40000 : 12000, ++seed));
            const double pq = (d * (1 / variance - 1 + std::log(variance)) + shift * shift / variance) / 2;
            const double qp = (d * (variance - 1 - std::log(variance)) + shift * shift) / 2;
            EXPECT_TRUE(kl.qp.exists()) << d << " " << variance;
            for (const auto& [estimate, exact] : {std::pair{kl.pq, pq}, {kl.qp, qp}}) {
                if (!estimate.exists()) continue;
                ++given;
                missed += std::abs(estimate.value - exact) > 2 * estimate.error ? 1 : 0;
                EXPECT_NEAR(estimate.value, exact, z_limit * estimate.error)
                    << d << " " << shift << " " << variance;
            }
        }
    }
    EXPECT_GT(given, 35);
    EXPECT_LT(missed, given / 6);
}

TEST(Kl, GivesAReasonInPlaceOfAWrongNumber) {
    EXPECT_THAT(kl_divergences(*Case(ring(0), ring(0.01), 5000)).pq.reason, HasSubstr("no density"));
    EXPECT_THAT(kl_divergences(*Case(ring(), ring(0), 5000)).qp.reason, HasSubstr("repeated points"));
    EXPECT_THAT(kl_divergences(*Case(gaussian({0}, 1), gaussian({1e6}, 1), 5000)).pq.reason,
                HasSubstr("not settled"));
    EXPECT_THAT(kl_divergences(*Case(centred_gaussian(5), centred_gaussian(5, 0.49), 30000)).pq.reason,
                HasSubstr("not settled"));
}

TEST(Copies, AreCountedBeyondChanceEvenInADenseTable) {
    Mixture table = centred_gaussian(2, 0);
    table.means = draw(centred_gaussian(2), {3, Purpose::holdout}, {0, 2000});
    table.weights.assign(2000, 1.0 / 2000);
    EXPECT_GT(copied_share(*Case(table, table.noised(1, 1e-4), 20000), 0.01).value, 0.99);
    expect_near(copied_share(*Case(table, centred_gaussian(2), 20000), 0.01), 0);
    EXPECT_FALSE(copied_share(*Case(table, table, 20000), 1).exists());
}

TEST(StartGap, SeesADifferenceInShapeAsWellAsInMoments) {
    const Mixture prior = centred_gaussian(1);
    const Mixture two_points{{0.5, 0.5}, rows(1, {-1, 1}), Points(1, 1), Points(0, 1)};
    EXPECT_TRUE(start_gap(two_points.noised(0.95, 1 - 0.95 * 0.95), prior, 1).far);
    EXPECT_FALSE(start_gap(two_points.noised(0.2, 1 - 0.2 * 0.2), prior, 1).far);
    EXPECT_NEAR(start_gap(gaussian({0.6}, 1), prior, 1).distance, 0.6, 0.05);
}

TEST(MeasuresAcrossRanks, GiveTheSameBitsAsOneRank) {
    const auto all = [](Communicator comm, const Mixture& law) {
        const Case c(law, law.noised(1, 0.01), 5003, 1, std::move(comm));
        std::vector<double> numbers = ensemble_moments(c.comm, c.position).covariance.values;
        for (const Distance& d :
             {sampled_wasserstein(*c, Cost::squared_distance, law.dimension() == 1 ? 5003 : 100),
              sliced_wasserstein(*c), gelbrich_bound(*c),
              Distance{kl_divergences(*c).pq, copied_share(*c, 0.01), 0, {}}}) {
            numbers.insert(numbers.end(), {d.estimate.value, d.estimate.error, d.floor.value});
        }
        return numbers;
    };
    for (const Mixture& law : {gaussian({1}, 2), ring(), centred_gaussian(33)}) {
        EXPECT_EQ(all(Communicator::world(), law), all(Communicator::self(), law));
    }
}

}  // namespace
}  // namespace driftback::test
