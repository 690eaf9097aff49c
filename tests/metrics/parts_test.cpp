#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <numeric>

#include "metrics/nearest.hpp"
#include "metrics/significance.hpp"
#include "metrics/sorting.hpp"
#include "model/row_split.hpp"
#include "support/comparisons.hpp"

namespace driftback::test {
namespace {

/// Normals that may be tied, heavy-tailed or far from the origin.
Points awkward_points(Count count, int d) {
    Points points =
        draw(centred_gaussian(d), {*rc::gen::arbitrary<std::uint64_t>(), Purpose::holdout}, {0, count});
    const int kind = *rc::gen::resize(100, rc::gen::inRange(0, 4));
    for (double& x : points.values) x = std::array{x, std::round(2 * x), std::pow(1 / x, 5), 1e9 + x}[kind];
    return points;
}

Count any_count(Count most) {
    return *rc::gen::resize(100, rc::gen::inRange<Count>(1, most));
}

RC_GTEST_PROP(Sorting, AgreesWithTheStandardLibrary, ()) {
    std::vector<double> values = awkward_points(any_count(5000), 1).values;
    std::vector<double> expected = values;
    std::ranges::sort(expected);
    sort_numbers(values);
    RC_ASSERT(values == expected);
}

RC_GTEST_PROP(LineDistance, AgreesWithTheTransportSolver, ()) {
    Points a = awkward_points(any_count(60), 1);
    Points b = awkward_points(any_count(60), 1);
    for (const Cost cost : {Cost::distance, Cost::squared_distance}) {
        const double solved =
            wasserstein(Communicator::self(), equally_weighted(a), equally_weighted(b), cost).value();
        RC_ASSERT(std::abs(line_distance(a.values, b.values, cost) - solved) <= 1e-7 * solved);
    }
}

RC_GTEST_PROP(NearestNeighbours, AreThoseOfAFullSearch, ()) {
    const auto d = static_cast<int>(any_count(7));
    const Points points = awkward_points(any_count(300), d);
    const Points queries = awkward_points(any_count(70), d);
    const KdTree tree(points, 1 + any_count(20));
    const KdTree ordered(queries, 16);
    Count visited = 0;
    visit_nearest(tree, ordered, {0, ordered.first_leaf()}, 5, [&](Count query, const Neighbour* near) {
        std::vector<double> all(points.size());
        for (Count i = 0; i < points.size(); ++i) all[i] = squared_distance(queries[query], points[i], d);
        for (Count k = 0; k < std::min<Count>(5, points.size()); ++k)
            RC_ASSERT(std::abs(all[tree.origin(near[k].index)] - near[k].square) <= 2e-7 * near[k].square);
        std::ranges::sort(all);
        for (Count k = 0; k < 5; ++k)
            RC_ASSERT((k < points.size() ? std::abs(all[k] - near[k].square) <= 2e-7 * all[k]
                                         : std::isinf(near[k].square)));
        ++visited;
    });
    RC_ASSERT(visited == queries.size());
}

TEST(Significance, GivesTheTabulatedCriticalValues) {
    EXPECT_NEAR(normal_critical_value(0.001), 3.090232, 1e-6);
    EXPECT_NEAR(student_critical_value(0.001, 15), 3.733, 0.02);
    std::vector<double> squares = draw(centred_gaussian(1), {1, Purpose::holdout}, {0, 400}).values;
    for (double& x : squares) x *= x;
    // χ² with 1 degree of freedom, and with 10 over 10. A sample's own error makes them somewhat larger.
    EXPECT_THAT(critical_value(0.001, squares, 1) / 10.828, testing::DoubleNear(1.15, 0.35));
    EXPECT_THAT(critical_value(0.001, squares, 10) / 2.9588, testing::DoubleNear(1.1, 0.25));
}

RC_GTEST_PROP(RowSplit, DoesNotDependOnTheOrderOfTheRows, ()) {
    const Points points = awkward_points(1 + any_count(400), 2);
    const Count count = any_count(points.size());
    const auto split = [&](const Points& rows) {
        const Cloud cloud = equally_weighted(rows);
        return split_rows(cloud, lots_by_content(cloud, {5, Purpose::holdout}), count);
    };
    const RowSplit first = split(points);
    const RowSplit second =
        split(rows_of(points, random_choice({1, Purpose::holdout}, 0, points.size(), points.size())));
    RC_ASSERT(first.lots.points.values == second.lots.points.values);
    RC_ASSERT(first.lots.weights == second.lots.weights);
    RC_ASSERT(first.held_lots == second.held_lots);
    RC_ASSERT(std::ssize(first.held_rows) >= count && std::ssize(first.held_rows) < count + 4);
}

TEST(RowSplit, KeepsARepeatedRecordOnOneSideAndACommonValueOnBoth) {
    Points points = draw(centred_gaussian(1), {1, Purpose::holdout}, {0, 100});
    const std::vector<double> once = points.values;
    points.values.insert(points.values.end(), once.begin(), once.end());
    points.values.resize(600, 0.0);
    const Cloud cloud = equally_weighted(points);
    const RowSplit split = split_rows(cloud, lots_by_content(cloud, {1, Purpose::holdout}), 200);
    std::vector<double> both;
    std::ranges::set_intersection(split.held().points.values, split.rest().points.values,
                                  std::back_inserter(both));
    EXPECT_THAT(both, testing::ElementsAre(0));
}

}  // namespace
}  // namespace driftback::test
