#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <numbers>

#include "core/philox.hpp"
#include "core/sweeps.hpp"
#include "support/samples.hpp"

namespace driftback::test {
namespace {

using testing::ElementsAre;

std::array<std::uint32_t, 4> low_halves(const PhiloxWords<std::uint64_t>& x) {
    const auto low = [](std::uint64_t word) { return static_cast<std::uint32_t>(word); };
    return {low(x.w0), low(x.w1), low(x.w2), low(x.w3)};
}

TEST(Philox, GivesThePublishedAnswers) {
    using Words = PhiloxWords<std::uint64_t>;
    EXPECT_THAT(low_halves(philox(Words{0, 0, 0, 0}, 0)),
                ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
    const std::uint64_t ones = 0xFFFFFFFF;
    EXPECT_THAT(low_halves(philox(Words{ones, ones, ones, ones}, ~std::uint64_t{0})),
                ElementsAre(0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd));
    EXPECT_THAT(low_halves(philox(Words{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822)),
                ElementsAre(0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1));
}

class Normals : public testing::TestWithParam<Scalar> {
protected:
    static constexpr Stream stream{0x123456789ABCDEF, Purpose::forward_noise};
    static bool single() { return GetParam() == Scalar::float32; }

    /// Normal number `index` of a group of steps, from scalar Philox and libm.
    static double reference(Count id, int group_start, int index) {
        const auto w =
            low_halves(random_words(stream, static_cast<std::uint64_t>(id), group_start, index / 4));
        const std::uint32_t high = w[index & 2];
        const std::uint32_t low = w[(index & 2) + 1];
        const double u =
            single() ? static_cast<float>(high | 1) * 0x1p-32 : (high * 256.0 + (low >> 24) + 0.5) * 0x1p-40;
        const double angle = std::numbers::pi * ((low & 0x7FFFFF) * 0x1p-23 - 0.5);
        const double radius = std::sqrt(-2 * std::log(u)) * ((low & 0x800000) != 0 ? -1 : 1);
        return radius * (index % 2 == 0 ? std::cos(angle) : std::sin(angle));
    }
};

TEST_P(Normals, AreBoxMullerOfTheirOwnCounterEvenPastFourBillionIds) {
    const IdRange ids{(Count{1} << 32) - 300, 701};
    const int group = 4;  // for three components
    const Points z = path_normals(GetParam(), stream, ids, 3, 5, 6);
    for (Count i = 0; i < ids.count; ++i) {
        for (int k = 0; k < 18; ++k) {
            const int step = 5 + k / 3;
            ASSERT_NEAR(z[i][k], reference(ids.first + i, step / group * group, step % group * 3 + k % 3),
                        single() ? 3e-6 : 1e-14);
        }
    }
}

TEST_P(Normals, HaveGaussianMomentsAndTailsToFiveSigma) {
    constexpr Count chunks = 100;
    constexpr Count chunk = 1 << 21;
    std::array<double, 7> power_sums{};
    Points beyond(2, 6);  // for each sign, the counts in each unit interval; the last is open
    for (Count k = 0; k < chunks; ++k) {
        const Points z = path_normals(GetParam(), stream, {k * chunk / 32, chunk / 32}, 2, 0, 16);
        for (const double x : z.values) {
            ++beyond[x < 0 ? 0 : 1][std::min(5, static_cast<int>(std::abs(x)))];
            double power = 1;
            for (std::size_t p = 0; p < power_sums.size() && k < 10; ++p, power *= x) power_sums[p] += power;
        }
    }
    const std::array<double, 13> moments = {1, 0, 1, 0, 3, 0, 15, 0, 105, 0, 945, 0, 10395};
    for (std::size_t p = 1; p < power_sums.size(); ++p) {
        const double error = std::sqrt((moments[2 * p] - moments[p] * moments[p]) / power_sums[0]);
        EXPECT_NEAR(power_sums[p] / power_sums[0], moments[p], z_limit * error) << "moment " << p;
    }
    const auto tail = [](int sigma) { return sigma > 5 ? 0 : std::erfc(sigma / std::numbers::sqrt2) / 2; };
    for (int sigma = 0; sigma <= 5; ++sigma) {
        const double expected = chunks * chunk * (tail(sigma) - tail(sigma + 1));  // 60 past five sigma
        for (int side = 0; side < 2; ++side)
            EXPECT_NEAR(beyond[side][sigma], expected, z_limit * std::sqrt(expected)) << sigma;
    }
}

TEST_P(Normals, AreIndependentAcrossParticlesStepsComponentsSeedsAndPurposes) {
    constexpr Count n = 400000;
    const auto normals = [](Stream from, Count first) {
        return path_normals(GetParam(), from, {first, n}, 2, 0, 4);
    };
    const auto expect_independent = [](const auto& a, const auto& b, const char* what) {
        EXPECT_LT(z_score(n / 2, 0, [&](Count i) { return a(i) * b(i); }), z_limit) << what;
        EXPECT_LT(z_score(n / 2, 0, [&](Count i) { return (a(i) * a(i) - 1) * (b(i) * b(i) - 1); }), z_limit)
            << what;
        EXPECT_LT(z_score(n / 2, 0, [&](Count i) { return a(i) * (b(i) * b(i) - 1); }), z_limit) << what;
    };
    const Points z = normals(stream, 0);
    const auto column = [](const Points& points, int c, Count offset = 0) {
        return [&points, c, offset](Count i) { return points[2 * i + offset][c]; };
    };
    for (int a = 0; a < 8; ++a) {
        for (int b = 0; b < a; ++b) expect_independent(column(z, a), column(z, b), "steps and components");
        expect_independent(column(z, a), column(z, a, 1), "neighbouring particles");
    }
    for (const Points& other :
         {normals({stream.seed + 1, stream.purpose}, 0),
          normals({stream.seed + (std::uint64_t{1} << 32), stream.purpose}, 0),
          normals({stream.seed, Purpose::reverse_noise}, 0), normals(stream, Count{1} << 32)}) {
        for (int c = 0; c < 8; ++c) expect_independent(column(z, c), column(other, c), "streams");
    }
}

INSTANTIATE_TEST_SUITE_P(Precisions, Normals, testing::Values(Scalar::float32, Scalar::float64));

TEST(Uniform, HasTheMomentsOfTheUnitInterval) {
    const auto u = [](Count i) { return uniform({1, Purpose::holdout}, i); };
    EXPECT_LT(z_score(200000, 0.5, u), z_limit);
    EXPECT_LT(z_score(200000, 1.0 / 3, [&](Count i) { return u(i) * u(i); }), z_limit);
}

}  // namespace
}  // namespace driftback::test
