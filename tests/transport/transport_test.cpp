#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "core/errors.hpp"
#include "model/draw.hpp"
#include "support/samples.hpp"
#include "transport/detail/bounds.hpp"
#include "transport/detail/thinning.hpp"
#include "transport/kd_tree.hpp"
#include "transport/quantise.hpp"
#include "transport/simplex.hpp"

namespace driftback::test {
namespace {

Cloud sample(const Mixture& law, Count n, std::uint64_t seed) {
    return equally_weighted(draw(law, {seed, Purpose::measure_data}, {0, n}));
}

int any_in(int least, int most) {
    return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
}

/// Plain, on a lattice, in tight clusters, or with a far outlier; with equal, small or wildly different
/// weights.
Cloud any_cloud(int d) {
    Cloud cloud =
        sample(centred_gaussian(d), any_in(0, 9) == 0 ? any_in(1, 3) : any_in(1, 250), any_in(0, 1 << 30));
    const int shape = any_in(0, 3);
    for (double& x : cloud.points.values) {
        if (shape == 1) x = std::round(2 * x);
        if (shape == 2) x = std::round(x) + 0.01 * x;
    }
    if (shape == 3) cloud.points[0][0] = 1000;
    const int weighting = any_in(0, 2);
    for (double& weight : cloud.weights) {
        if (weighting == 1) weight = any_in(0, 5);
        if (weighting == 2) weight = std::round(std::pow(10, any_in(0, 700) / 100.0));
    }
    cloud.weights[0] = std::max(cloud.weights[0], 1.0);
    return cloud;
}

RC_GTEST_PROP(Transport, BracketsTheNetworkSimplexTightly, ()) {
    const int d = any_in(1, 5);
    const Cost cost = any_in(0, 1) == 0 ? Cost::distance : Cost::squared_distance;
    Cloud p = any_cloud(d);
    Cloud q = any_in(0, 15) == 0 ? p : any_cloud(d);
    const double scale = std::array{1.0, 1e-9, 1e40}[any_in(0, 2)];
    const double offset = any_in(0, 3) == 0 ? 1e7 : 0;
    for (Cloud* cloud : {&p, &q}) {
        for (double& x : cloud->points.values) x = (x + offset) * scale;
    }
    const double exact = simplex_distance(p, q, cost);
    const Certificate certificate = wasserstein(Communicator::self(), p, q, cost);
    // Both solvers round: the simplex its costs, and ours the weights, each to 52 bits of the largest.
    const auto total = [&](double distance) { return cost_from_square(cost, distance * distance); };
    const double rounding = 0x1p-50 * largest_cost(p, q, cost);
    RC_ASSERT(total(certificate.lower) <= total(exact) + rounding);
    RC_ASSERT(total(certificate.upper) >= total(exact) - rounding);
    RC_ASSERT(certificate.gap() <= 1e-8);
}

RC_GTEST_PROP(Transport, CopesWithTwelveDecadesOfWeightAndWithFloat32Shares, ()) {
    const int d = any_in(2, 3);
    Cloud p = any_cloud(d);
    Cloud q = any_cloud(d);
    for (double& weight : p.weights) weight = std::round(std::pow(10, any_in(0, 1200) / 100.0));
    std::ranges::fill(q.weights, 1);
    const double exact = simplex_distance(p, q, Cost::distance);
    std::ranges::fill(q.weights, 1.0F / static_cast<float>(q.weights.size()));
    const Certificate certificate = wasserstein(Communicator::self(), p, q, Cost::distance);
    RC_ASSERT(std::abs(certificate.value() - exact) <=
              1e-9 * exact + 0x1p-48 * largest_cost(p, q, Cost::distance));
}

RC_GTEST_PROP(Transport, IsASymmetricDistanceThatScales, ()) {
    const int d = any_in(1, 3);
    const Cost cost = any_in(0, 1) == 0 ? Cost::distance : Cost::squared_distance;
    std::array<Cloud, 3> clouds;
    for (Cloud& cloud : clouds) {
        cloud = any_cloud(d);
        cloud.weights.resize(std::min<std::size_t>(cloud.weights.size(), 80));
        cloud.points.values.resize(cloud.weights.size() * d);
    }
    const auto between = [&](int a, int b) {
        return wasserstein(Communicator::self(), clouds[a], clouds[b], cost).value();
    };
    const double direct = between(0, 1);
    RC_ASSERT(std::abs(between(1, 0) - direct) <= 1e-8 * direct);
    RC_ASSERT(direct <= (between(0, 2) + between(2, 1)) * (1 + 1e-8));
    for (const int side : {0, 1}) {
        for (double& x : clouds[side].points.values) x *= -3.7;
    }
    RC_ASSERT(std::abs(between(0, 1) - 3.7 * direct) <= 4e-8 * direct);
}

TEST(Transport, NearCopiesAndTheirShiftsArePairedRowByRow) {
    for (const Count n : {64, 1000}) {
        const Cloud p = sample(centred_gaussian(2), n, 1);
        const Points noise = sample(centred_gaussian(2), n, 2).points;
        for (const double size : {1e-15, 1e-9, 1e-6, 1e-4}) {
            for (const double shift : {0.0, 1000.0}) {
                Cloud q = p;
                double total = 0;
                for (Count k = 0; k < 2 * n; ++k)
                    total +=
                        std::pow((q.points.values[k] += shift + size * noise.values[k]) - p.points.values[k],
                                 2) /
                        static_cast<double>(n);
                const double found = wasserstein(Communicator::self(), p, q, Cost::squared_distance).upper;
                EXPECT_NEAR(found * found, total, 1e-9 * total + 1e-13) << n << " " << size << " " << shift;
            }
        }
    }
}

TEST(Transport, ASolveInSeveralPartsFindsAStretchInALargeSample) {
    // x ↦ (x + x³/4, y/3) is the gradient of a convex function, so it is the optimal map.
    const Cloud p = sample(ring(), 6500, 1);
    Cloud q = p;
    double total = 0;
    for (Count i = 0; i < q.points.size(); ++i) {
        q.points[i][0] += std::pow(p.points[i][0], 3) / 4;
        q.points[i][1] /= 3;
        total += squared_distance(p.points[i], q.points[i], 2) / 6500;
    }
    EXPECT_NEAR(wasserstein(Communicator::self(), p, q, Cost::squared_distance).value(), std::sqrt(total),
                2e-9);
}

TEST(Transport, AFewFarPointsDoNotStallTheRestInALargeSample) {
    for (const bool lognormal : {true, false}) {
        std::array clouds = {sample(centred_gaussian(2), 2048, 1), sample(centred_gaussian(2), 2048, 2)};
        for (Cloud& cloud : clouds) {
            for (double& x : cloud.points.values) x = lognormal ? std::exp(4 * x) : x;
            if (!lognormal) cloud.points[0][0] *= 1e8;
        }
        // Each of the four levels has about ten rounds at most. One that stalls has 200.
        int rounds = 0;
        TransportOptions options;
        options.progress = [&](double) {
            if (++rounds > 50) throw RunError("too many rounds");
        };
        const Cost cost = Cost::squared_distance;
        const double found =
            solve_transport(Communicator::self(), clouds[0], clouds[1], cost, options).certificate.value();
        EXPECT_NEAR(found, simplex_distance(clouds[0], clouds[1], cost), 1e-9 * found);
    }
}

RC_GTEST_PROP(Thinning, LeavesAForestWithTheSameMarginalsAtNoMoreCost, ()) {
    const int d = any_in(1, 3);
    const detail::Network network{sample(centred_gaussian(d), any_in(1, 30), any_in(0, 1 << 30)),
                                  sample(centred_gaussian(d), any_in(1, 30), any_in(0, 1 << 30)),
                                  any_in(0, 1) == 0 ? Cost::distance : Cost::squared_distance};
    const int rows = network.rows();
    detail::Plan plan;
    std::vector<double> mass(rows + network.columns());
    std::map<detail::Arc, double> heavy;
    for (int i = 0; i < rows; ++i) {
        for (int j = 0; j < network.columns(); ++j) {
            const int tenths = any_in(-5, 6);  // few values, so that arcs often empty together
            if (tenths < 0) continue;
            plan.arcs.push_back({i, j});
            const double flow = plan.flow.emplace_back(tenths * network.capacity({i, j}) / 10);
            if (tenths == 6) heavy[{i, j}] = flow;
            for (const int node : {i, rows + j}) mass[node] += flow;
        }
    }
    const detail::Plan thin = detail::thinned(network, plan, 0.55);
    RC_ASSERT(detail::cost_of(network, thin) <= detail::cost_of(network, plan) * (1 + 1e-12));
    RC_ASSERT(std::ranges::is_sorted(thin.arcs));

    std::vector<int> tree(mass.size());
    std::iota(tree.begin(), tree.end(), 0);
    for (std::size_t a = 0; a < thin.arcs.size(); ++a) {
        const auto [i, j] = thin.arcs[a];
        RC_ASSERT(thin.flow[a] > 0);
        for (const int node : {i, rows + j}) mass[node] -= thin.flow[a];
        if (const auto kept = heavy.extract(thin.arcs[a])) {
            RC_ASSERT(thin.flow[a] == kept.mapped());
            continue;
        }
        const int from = tree[i];
        const int to = tree[rows + j];
        RC_ASSERT(from != to);
        std::ranges::replace(tree, from, to);
    }
    RC_ASSERT(heavy.empty());
    for (const double rest : mass) RC_ASSERT(std::abs(rest) < 1e-12);
}

TEST(LumpingAcrossRanks, BracketsTheExactDistanceWithTheSameBits) {
    Cloud p = sample(ring(), 900, 1);
    const Cloud q = sample(centred_gaussian(2), 1100, 2);
    for (Count i = 0; i < 900; ++i) p.weights[i] = 1e5 * static_cast<double>(i % 3);
    p.points[899][0] = 1e4;  // far outside the sample that the cells come from
    p.weights[899] = 1e-3;
    const Partition partition(q.points, 100);
    for (const Cost cost : {Cost::distance, Cost::squared_distance}) {
        const auto bracket = [&](const Communicator& comm) {
            const auto lumped = [&](const Cloud& cloud) {
                const auto read = [&](IdRange ids) {
                    return Cloud{cloud.points.slice(ids),
                                 {cloud.weights.begin() + ids.first, cloud.weights.begin() + ids.end()}};
                };
                return lump(comm, partition, {2, cloud.points.size(), true, read}, cost);
            };
            EXPECT_GE(lumped(q).error, wasserstein(comm, q, lumped(q).cells, cost).lower);
            return bracket_of(comm, lumped(p), lumped(q), cost);
        };
        const Bracket found = bracket(Communicator::world());
        const double exact = wasserstein(Communicator::self(), p, q, cost).value();
        EXPECT_TRUE(exact - 0.7 < found.whole.lower && found.whole.lower < exact &&
                    exact < found.whole.upper && found.whole.upper < exact + 0.7);
        EXPECT_EQ(found.whole.upper, bracket(Communicator::self()).whole.upper);
    }
}

TEST(Transport, AShiftCostsItsLengthAndACopyNothing) {
    const Cloud p = sample(ring(), 1500, 1);
    Cloud q = p;
    EXPECT_EQ(wasserstein(Communicator::self(), p, q, Cost::squared_distance).upper, 0);
    for (Count i = 0; i < q.points.size(); ++i) {
        q.points[i][0] += 0.3;
        q.points[i][1] -= 0.4;
    }
    for (const Cost cost : {Cost::distance, Cost::squared_distance}) {
        EXPECT_NEAR(wasserstein(Communicator::self(), p, q, cost).value(), 0.5, 1e-9);
    }
}

TEST(Transport, AgreesWithTheSimplexInSixDimensions) {
    const Cloud p = sample(centred_gaussian(6), 500, 1);
    const Cloud q = sample(centred_gaussian(6, 0.5), 430, 2);
    EXPECT_NEAR(wasserstein(Communicator::self(), p, q, Cost::squared_distance).value(),
                simplex_distance(p, q, Cost::squared_distance), 2e-9);
}

TEST(Transport, RefusesNanNegativeWeightsAndEmptyClouds) {
    const Cloud good = sample(ring(), 5, 1);
    for (const Cloud& bad :
         {Cloud{rows(2, {0, NAN}), {1}}, Cloud{rows(2, {0, 0, 1, 1}), {2, -1}}, Cloud{Points(0, 2), {}}}) {
        EXPECT_THROW(wasserstein(Communicator::self(), good, bad, Cost::distance), InputError);
    }
}

TEST(TransportAcrossRanks, GivesTheSameBitsAsOneRank) {
    const Cloud p = sample(ring(), 700, 1);
    const Cloud q = sample(centred_gaussian(2), 611, 2);
    const Certificate alone = wasserstein(Communicator::self(), p, q, Cost::squared_distance);
    const Certificate shared = wasserstein(Communicator::world(), p, q, Cost::squared_distance);
    EXPECT_EQ(shared.lower, alone.lower);
    EXPECT_EQ(shared.upper, alone.upper);
}

}  // namespace
}  // namespace driftback::test
