#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "core/sweeps.hpp"
#include "model/draw.hpp"
#include "support/samples.hpp"

namespace driftback::test {
namespace {

enum class Shapes { shared, own, tilted };

Mixture random_mixture(int d, int modes, Shapes shapes) {
    Count next = 0;
    const auto random = [&] { return uniform({7, Purpose::holdout}, next++); };
    Mixture law{std::vector<double>(modes), Points(modes, d), Points(shapes == Shapes::shared ? 1 : modes, d),
                Points(0, d)};
    for (double& weight : law.weights) weight = 0.01 + random();
    const double total = std::accumulate(law.weights.begin(), law.weights.end(), 0.0);
    for (double& weight : law.weights) weight /= total;
    for (double& mean : law.means.values) mean = (4 * random() - 2) / std::sqrt(d);
    for (double& variance : law.variances.values) variance = 0.05 + 0.2 * random();
    for (int k = 0; k < modes && shapes == Shapes::tilted; ++k) {
        // A reflection with its rows shifted by one is orthogonal and not symmetric.
        std::vector<double> u(d);
        std::ranges::generate(u, random);
        const double square = std::inner_product(u.begin(), u.end(), u.begin(), 0.0);
        for (int j = 1; j <= d; ++j) {
            for (int c = 0; c < d; ++c)
                law.axes.values.push_back((j % d == c ? 1 : 0) - 2 * u[j % d] * u[c] / square);
        }
    }
    return law;
}

long double log_density(const Mixture& law, const std::vector<long double>& x) {
    const int d = law.dimension();
    std::vector<long double> logs;
    for (Count k = 0; k < law.modes(); ++k) {
        long double sum = std::log(static_cast<long double>(law.weights[k]));
        for (int j = 0; j < d; ++j) {
            long double along = law.rotated() ? 0 : x[j] - law.means[k][j];
            for (int c = 0; c < d && law.rotated(); ++c)
                along += law.axes[k * d + j][c] * (x[c] - law.means[k][c]);
            const long double variance = law.variances[law.shape_of(k)][j];
            sum -= (along * along / variance + std::log(variance)) / 2;
        }
        logs.push_back(sum);
    }
    const long double top = std::ranges::max(logs);
    long double total = 0;
    for (const long double value : logs) total += std::exp(value - top);
    return top + std::log(total);
}

/// The largest difference from a central difference of log p_t, relative to the size of the score.
double score_error(Scalar precision, const Mixture& law, double t, Points x) {
    const Preset sde;
    const Points score = exact_score(precision, law, sde, t, x);
    const Mixture now = law.noised(sde.m(t), sde.v(t));
    const long double h = 1e-5 * std::sqrt(now.variances[0][0]);
    double worst = 0;
    for (Count i = 0; i < x.size(); ++i) {
        for (int c = 0; c < x.dimension; c += 1 + x.dimension / 8) {
            std::vector<long double> up(x[i], x[i + 1]);
            std::vector<long double> down = up;
            up[c] += h;
            down[c] -= h;
            const auto expected =
                static_cast<double>((log_density(now, up) - log_density(now, down)) / (2 * h));
            const double error =
                std::abs(score[i][c] - expected) / (std::abs(expected) + 1 / std::sqrt(now.variances[0][0]));
            worst = std::isfinite(error) ? std::max(worst, error) : INFINITY;
        }
    }
    return worst;
}

class ExactScoreTest : public testing::TestWithParam<std::tuple<int, Shapes>> {};

TEST_P(ExactScoreTest, IsTheGradientOfTheLogDensity) {
    const auto [d, shapes] = GetParam();
    for (const int modes : {1, 2, 5, 8, 19}) {
        const Mixture law = random_mixture(d, modes, shapes);
        const Points x = draw(law.noised(1, 0.1), {1, Purpose::measure_data}, {0, 70});
        for (const double t : {0.001, 0.2}) {
            EXPECT_LT(score_error(Scalar::float64, law, t, x), 1e-8) << modes << " modes";
            EXPECT_LT(score_error(Scalar::float32, law, t, x), 1e-4) << modes << " modes";
        }
    }
}

INSTANTIATE_TEST_SUITE_P(DimensionsAndShapes, ExactScoreTest,
                         testing::Combine(testing::Values(1, 2, 3, 4, 17),
                                          testing::Values(Shapes::shared, Shapes::own, Shapes::tilted)));

TEST(ExactScore, WorksInAThousandDimensions) {
    const Mixture law = random_mixture(1024, 11, Shapes::shared);
    EXPECT_LT(score_error(Scalar::float64, law, 0.1, draw(law, {1, Purpose::measure_data}, {0, 3})), 1e-8);
}

TEST(ExactScore, StaysRightFarFromEveryPointOfATable) {
    const Points far = rows(2, {1000, 1, -3e4, 2e4, 2.3, 0.1});
    EXPECT_LT(score_error(Scalar::float64, ring(0), 0.001, far), 1e-6);
    EXPECT_LT(score_error(Scalar::float32, ring(0), 0.001, far), 1e-4);
}

}  // namespace
}  // namespace driftback::test
