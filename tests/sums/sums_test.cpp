#include "sums/sums.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <optional>

#include "core/streams.hpp"

namespace driftback::test {
namespace {

struct SumsCase {
    Scalar precision;
    Count rows;
    int width;
    bool exits;
};

/// Rows between 99 and 101 that start at the third bundle. With exits, a third have left and hold NaN.
class Sums : public testing::TestWithParam<SumsCase> {
protected:
    static constexpr int steps = 12;

    const int d = GetParam().width;
    const IdRange ids{2 * bundle_size, GetParam().rows};
    const Offsets offsets{std::vector<double>(d, 100.25), std::vector<double>(d, 0.5)};
    Points values{ids.count, d};
    Points exit_steps{ids.count, 1};

    void SetUp() override {
        for (Count i = 0; i < ids.count; ++i) {
            const double lot = uniform({7, Purpose::holdout}, i, d);
            exit_steps[i][0] = GetParam().exits && lot < 1.0 / 3 ? 1 + std::floor(3 * lot * steps) : 0;
            for (int c = 0; c < d; ++c) {
                const auto x = static_cast<float>(99 + 2 * uniform({7, Purpose::holdout}, i, c));
                values[i][c] = exit_steps[i][0] == 0 ? x : NAN;
            }
        }
        exits_ = field_of(exit_steps, ids);
    }

    Field field_of(const Points& points, IdRange part) const {
        Field field("test", GetParam().precision, ids.end(), points.dimension, part);
        field.set_points(ids.first, points);
        return field;
    }

    Survivors survivors(const Field& field) const { return {field, GetParam().exits ? &*exits_ : nullptr}; }

    /// Σ y_i^p y_j^q over the survivors, one by one.
    double direct(int i, int p, int j = 0, int q = 0) const {
        long double sum = 0;
        for (Count k = 0; k < ids.count; ++k) {
            if (exit_steps[k][0] == 0)
                sum += std::pow((values[k][i] - 100.25) / 2, p) * std::pow((values[k][j] - 100.25) / 2, q);
        }
        return static_cast<double>(sum);
    }

    double rounding() const { return 1e-14 * static_cast<double>(ids.count); }

private:
    std::optional<Field> exits_;
};

TEST_P(Sums, ExtremesAreThoseOfTheSurvivors) {
    std::vector<double> expected(2 * d, -INFINITY);
    for (Count i = 0; i < ids.count; ++i) {
        for (int c = 0; c < d; ++c) {
            expected[c] = std::fmax(expected[c], values[i][c]);
            expected[d + c] = std::fmax(expected[d + c], -values[i][c]);
        }
    }
    EXPECT_EQ(extremes_of(survivors(field_of(values, ids))), expected);
}

TEST_P(Sums, PowersMatchDirectSumsAndIgnoreThePieces) {
    const std::vector<double> units(4 * d + 1, 2);
    PowerSums whole(ids, offsets);
    whole.add(survivors(field_of(values, ids)));
    const std::vector<Fixed> totals = whole.totals(units);
    for (int k = 0; k < 4 * d; ++k)
        EXPECT_NEAR(2 * from_fixed(totals[k]), direct(k / 4, k % 4 + 1), rounding());
    EXPECT_EQ(2 * from_fixed(totals.back()), direct(0, 0));

    PowerSums pieces(ids, offsets);
    for_pieces(ids, 3 * bundle_size, [&](IdRange piece) { pieces.add(survivors(field_of(values, piece))); });
    EXPECT_TRUE(pieces.totals(units) == totals);
}

TEST_P(Sums, ProductsMatchDirectSumsAndAddUpExactly) {
    const std::vector<Fixed> totals = product_sums(survivors(field_of(values, ids)), offsets);
    ASSERT_EQ(std::ssize(totals), d * (d + 1));
    auto total = totals.begin();
    for (const int p : {1, 2}) {
        for (int j = 0; j < d; ++j) {
            for (int i = j; i < d; ++i)
                ASSERT_NEAR(from_fixed(*total++), direct(i, p, j, p), rounding()) << i << j;
        }
    }

    std::vector<Fixed> parts(totals.size());
    for_pieces(ids, (1 + 100 / d) * bundle_size, [&](IdRange piece) {
        std::ranges::transform(parts, product_sums(survivors(field_of(values, piece)), offsets),
                               parts.begin(), std::plus());
    });
    EXPECT_TRUE(parts == totals);
}

TEST_P(Sums, ExitsAreCountedByStep) {
    std::vector<Count> expected(steps + 1);
    for (int step = 1; step <= steps; ++step) expected[step] = std::ranges::count(exit_steps.values, step);
    EXPECT_EQ(exit_counts(field_of(exit_steps, ids), steps), expected);
}

INSTANTIATE_TEST_SUITE_P(
    OnTheDevice, Sums,
    testing::Values(SumsCase{Scalar::float64, 0, 2, true}, SumsCase{Scalar::float32, 1, 1, false},
                    SumsCase{Scalar::float32, 70001, 2, false}, SumsCase{Scalar::float64, 66000, 3, true},
                    SumsCase{Scalar::float64, 1024, 8, false}, SumsCase{Scalar::float32, 1300, 37, true}));

TEST(PowerSums, TheLargestIsInfiniteInAColumnWithNaN) {
    Field field("test", Scalar::float64, 600, 2, {0, 600});
    Points points(600, 2);
    points[300][0] = -3;
    points[599][1] = NAN;
    field.set_points(0, points);
    PowerSums sums(field.owned(), {{0, 0}, {1, 1}});
    sums.add({field});
    EXPECT_THAT(sums.largest(),
                testing::ElementsAre(3, 9, 27, 81, INFINITY, INFINITY, INFINITY, INFINITY, 256));
}

}  // namespace
}  // namespace driftback::test
