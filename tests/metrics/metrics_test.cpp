#include <gmock/gmock.h>

#include <numeric>
#include <utility>

#include "metrics/copies.hpp"
#include "metrics/energy.hpp"
#include "metrics/gelbrich.hpp"
#include "metrics/kl.hpp"
#include "metrics/projections.hpp"
#include "metrics/start_gap.hpp"
#include "metrics/wasserstein.hpp"
#include "support/comparisons.hpp"

namespace driftback::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;

double excess(const Distance& distance) {
    return (distance.estimate.value - distance.floor.value) /
           std::hypot(distance.estimate.error, distance.floor.error);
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

// At a rate this high the count of alarms has teeth: 200 tests at 20% give 40 ± 5.7, and each aims at half.
TEST(Measures, FalseAlarmsKeepToTheirRateAgainstALawAHoldoutAndAFile) {
    const Mixture normal = centred_gaussian(2);
    std::array<int, 3> alarms{};
    for (std::uint64_t seed = 0; seed < 200; ++seed) {
        Mixture table = centred_gaussian(2, 0);
        table.means = draw(normal, {seed, Purpose::holdout}, {0, 100});
        table.weights.assign(100, 0.01);
        Mixture rest = table;
        rest.means = table.means.slice({30, 70});
        rest.weights.assign(70, 1.0 / 70);
        for (std::size_t kind = 0; kind < alarms.size(); ++kind) {
            Case own(normal, kind == 1 ? rest : normal, 150, seed);
            const Points rows = own.position.points({0, 150});
            if (kind == 1) own.reference = held_out_reference(table, 30, seed);
            if (kind == 2) own.reference = file_reference(table.means, rows, seed);
            own.false_alarms = 0.2;
            alarms[kind] += marginal_wasserstein(*own).strength() > 1 ? 1 : 0;
        }
    }
    EXPECT_THAT(alarms, testing::Each(testing::AllOf(testing::Gt(3), testing::Le(40))));
}

TEST(Measures, TheErrorAgainstAHoldoutIncludesThatOfItsRows) {
    std::vector<double> values;
    double error = 0;
    for (std::uint64_t seed = 0; seed < 40; ++seed) {
        Mixture table = centred_gaussian(1, 0);
        table.means = draw(centred_gaussian(1), {seed, Purpose::holdout}, {0, 400});
        table.weights.assign(400, 1.0 / 400);
        Case own(centred_gaussian(1), gaussian({1}, 1), 4000, seed);
        own.reference = held_out_reference(table, 100, seed);
        const Estimate found = gelbrich_bound(*own).estimate;
        values.push_back(found.value);
        error += found.error / 40;
    }
    EXPECT_NEAR(error, 0.1, 0.02);  // that of the mean of 100 rows
    EXPECT_NEAR(deviation_of(values) / error, 1, z_limit * 0.11);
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

TEST(Copies, AreCountedBesideTheShareThatChanceGives) {
    Mixture table = centred_gaussian(2, 0);
    table.means = draw(centred_gaussian(2), {3, Purpose::holdout}, {0, 2000});
    table.weights.assign(2000, 1.0 / 2000);
    std::vector<Count> places(2000);
    std::iota(places.begin(), places.end(), 0);
    const NearestRows nearest(table.means, places);
    const auto copies = [&](const Mixture& q) {
        const Case own(table, q, 5000);
        Comparison comparison = *own;
        comparison.rows = &nearest;
        return copies_of(comparison);
    };
    EXPECT_GT(copies(table.noised(1, 1e-8)).share.value, 0.99);
    EXPECT_TRUE(copies(table.noised(1, 1e-4)).notable());
    // Among points that are locally uniform in the plane, the squared ratio of the two distances is uniform.
    const Copies fresh = copies(centred_gaussian(2));
    expect_near(fresh.share, 1.0 / 9);
    expect_near(fresh.by_chance, 1.0 / 9);
    EXPECT_FALSE(fresh.notable());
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
              sliced_wasserstein(*c), marginal_wasserstein(*c), gelbrich_bound(*c),
              Distance{kl_divergences(*c).pq, energy_distance(*c).estimate, 0, {}}}) {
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
