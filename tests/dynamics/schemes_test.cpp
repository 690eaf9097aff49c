#include "dynamics/schemes.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <tuple>

#include "formula/calculus.hpp"
#include "formula/tape.hpp"
#include "support/runs.hpp"

namespace driftback::test {
namespace {

/// Nonlinear and dependent on time, so that no term of an error vanishes by luck.
Sde model_with(NoiseKind noise, bool stratonovich = false) {
    const std::vector<std::string> drift = {"sin(y) - x/2 + t", "cos(2*x) - y/2"};
    if (noise == NoiseKind::additive) return typed_sde(drift, {"1 + t", "0.5", "0", "cos(t)"}, stratonovich);
    if (noise == NoiseKind::commutative)
        return typed_sde(drift, {"0.6*x", "0.3*t*x", "0.5*y", "-0.4*y"}, stratonovich);
    return typed_sde(drift, {"cos(y)", "0.3*t", "0.4*x", "0.5 + 0.5*sin(x)"}, stratonovich);
}

/// The least-squares slope of log₂ of errors at steps that halve.
double slope_of(const std::vector<double>& errors) {
    double sum = 0;
    double squares = 0;
    for (std::size_t k = 0; k < errors.size(); ++k) {
        const double offset = static_cast<double>(k) - static_cast<double>(errors.size() - 1) / 2;
        sum -= offset * std::log2(std::abs(errors[k]));
        squares += offset * offset;
    }
    return sum / squares;
}

using Trial = std::pair<Method, NoiseKind>;

std::vector<Trial> all_trials() {
    std::vector<Trial> trials;
    for (int method = 0; method < static_cast<int>(Method::exact); ++method) {
        for (std::size_t noise = 0; noise < schemes()[method].orders.size(); ++noise)
            trials.emplace_back(static_cast<Method>(method), static_cast<NoiseKind>(noise));
    }
    return trials;
}

class Order : public testing::TestWithParam<Trial> {
protected:
    Method method_ = GetParam().first;
    NoiseKind noise_ = GetParam().second;
    Orders declared_ = scheme_of(method_).orders[static_cast<std::size_t>(noise_)];
};

TEST_P(Order, StrongSlopeIsAsDeclared) {
    std::vector<double> errors;
    for (const int steps : {128, 256, 512}) {
        const Dynamics dynamics{model_with(noise_), even_times(0, 1, steps), 1, method_};
        const auto end = [&](Coupling coupling) {
            return run(dynamics, gaussian({1, 0.5}, 0), Scalar::float64, 2048, coupling);
        };
        const Points coarse = end(Coupling::coarse);
        const Points fine = end(Coupling::fine);
        errors.push_back(0);
        for (Count i = 0; i < fine.size(); ++i)
            errors.back() += std::sqrt(squared_distance(coarse[i], fine[i], 2));
    }
    EXPECT_NEAR(slope_of(errors), declared_.strong, 0.15);
    RecordProperty("slope", std::to_string(slope_of(errors)));
}

/// The mean of φ after one step from a point, by Gauss–Hermite quadrature over the step's normals.
double stepped_mean(const Dynamics& dynamics, const Expr& phi, std::vector<double> point) {
    const std::array<double, 5> nodes = {0, 1.3556261799742659, -1.3556261799742659, 2.8569700138728056,
                                         -2.8569700138728056};
    const std::array<double, 5> weights = {8.0 / 15, 0.22207592200561266, 0.22207592200561266,
                                           0.011257411327720691, 0.011257411327720691};
    Exprs next;
    for (const Assignment& assignment : step_routine(dynamics, Coupling::none).assignments)
        next.push_back(assignment.value);
    Tape tape(substituted(evaluated_at({&phi, 1}, next, 0), [](const Expr& leaf) {
        return leaf.op() == Op::normal ? Expr::variable(2 + 2 * static_cast<int>(leaf.value()) + leaf.index())
                                       : leaf;
    }));
    point.resize(6);
    double mean = 0;
    for (int node = 0; node < 625; ++node) {
        double weight = 1;
        for (int k = 0, rest = node; k < 4; ++k, rest /= 5) {
            point[2 + k] = nodes[rest % 5];
            weight *= weights[rest % 5];
        }
        mean += weight * tape(point, {dynamics.times[0], dynamics.times[1]})[0];
    }
    return mean;
}

/// (∂_t + L) u. Stratonovich's generator is f · ∇ + ½ Σ (G_k · ∇)², which needs no conversion.
Expr generator(const Sde& sde, const Expr& u) {
    Expr result = derivative(u, Expr::clock(Clock::time));
    for (int i = 0; i < 2; ++i) result += sde.drift[i] * derivative(u, Expr::variable(i));
    for (const auto& [rows, g] : sde.noise) {
        for (std::size_t i = 0; i < rows.size(); ++i) {
            for (std::size_t j = 0; j < rows.size(); ++j) {
                const Expr slope = derivative(u, Expr::variable(rows[j]));
                const Expr x = Expr::variable(rows[i]);
                result +=
                    g[i] / 2 * (sde.stratonovich ? derivative(g[j] * slope, x) : g[j] * derivative(slope, x));
            }
        }
    }
    return result;
}

// A scheme of weak order p errs by h^(p+1) in one step. Quadrature measures that with no sampling noise.
TEST_P(Order, OneStepErrsByTheNextPowerInEitherCalculus) {
    for (const bool stratonovich : {false, true}) {
        const Sde sde = model_with(noise_, stratonovich);
        Exprs series = {formula("exp(x/2)*cos(y) + x*y^2")};
        for (int k = 1; k <= 3; ++k) series.push_back(generator(sde, series.back()) / k);
        Tape tape(series);
        const std::span<const double> c = tape(std::array{1.0, 0.5}, {0.3});
        std::vector<double> errors;
        for (const double h : {1e-3, 5e-4, 2.5e-4}) {
            errors.push_back(stepped_mean({sde, {0.3, 0.3 + h}, 1, method_}, series[0], {1, 0.5}) -
                             (c[0] + h * (c[1] + h * (c[2] + h * c[3]))));
        }
        EXPECT_NEAR(slope_of(errors), declared_.weak + 1, 0.15) << stratonovich;
    }
}

// The drift makes the mean grow, so that its bias stands well clear of the sampling noise.
TEST_P(Order, WeakSlopeIsAsDeclaredInALargeSample) {
    Sde sde = model_with(noise_);
    // Heun's first-order term comes from the noise alone, and a drift would hide it under one of second
    // order.
    const bool by_noise = method_ == Method::heun && noise_ == NoiseKind::general;
    sde.drift = by_noise ? Exprs(2) : Exprs{formula("x + y/2 + t"), formula("y + sin(x)/4")};
    for (Column& column : sde.noise)
        column.entries = plus(Exprs(column.rows.size()), by_noise ? 1 : 0.5, column.entries);
    int fewest = declared_.weak == 2 || by_noise ? 16 : (method_ == Method::tamed ? 256 : 32);
    if (method_ == Method::splitting) fewest = 8;  // it takes the drift in half steps
    const Count count = (Count{1} << (by_noise || method_ == Method::splitting ? 25 : 23)) / fewest;
    std::vector<double> errors;
    for (const int steps : {fewest, 2 * fewest}) {
        const Dynamics dynamics{sde, even_times(0, 1, steps), 1, method_};
        const auto end = [&](Coupling coupling) {
            return run(dynamics, gaussian({1, 0.5}, 0), Scalar::float64, count, coupling);
        };
        const Points coarse = end(Coupling::coarse);
        const Points fine = end(Coupling::fine);
        const auto gap = [&](Count i) { return fine[i][0] + fine[i][1] - coarse[i][0] - coarse[i][1]; };
        ASSERT_GT(z_score(count, 0, gap), 25);
        errors.push_back(0);
        for (Count i = 0; i < count; ++i) errors.back() += gap(i);
    }
    EXPECT_NEAR(slope_of(errors), declared_.weak, 0.15);
    RecordProperty("slope", std::to_string(slope_of(errors)));
}

std::string trial_name(const testing::TestParamInfo<Trial>& trial) {
    const std::array noises = {"Additive", "Commutative", "General"};
    return scheme_of(trial.param.first).name + noises[static_cast<std::size_t>(trial.param.second)];
}

INSTANTIATE_TEST_SUITE_P(Schemes, Order, testing::ValuesIn(all_trials()), trial_name);

TEST(Schemes, NoiseIsClassedByItsStructure) {
    for (const NoiseKind noise : {NoiseKind::additive, NoiseKind::commutative, NoiseKind::general})
        EXPECT_EQ(noise_kind(model_with(noise)), noise);
    // A diagonal matrix need not commute, and a single column always does.
    EXPECT_EQ(noise_kind(typed_sde({"0", "0"}, {"x*sqrt(y)", "0", "0", "sqrt(y)"})), NoiseKind::general);
    EXPECT_EQ(noise_kind(typed_sde({"0", "0"}, {"y", "x"})), NoiseKind::commutative);
}

// With dx = dW beside it, each path of dy = y dW is known: exp(W − t/2) for Itô, and exp(W) for Stratonovich.
TEST(Schemes, EachFollowsTheExactPathInEitherCalculus) {
    for (const Method method :
         {Method::euler, Method::heun, Method::milstein, Method::weak2, Method::tamed}) {
        for (const bool stratonovich : {false, true}) {
            const Points end =
                run({typed_sde({"0", "0"}, {"1", "y"}, stratonovich), even_times(0, 1, 1000), 1, method},
                    gaussian({0, 1}, 0), Scalar::float64, 100);
            const double allowed =
                scheme_of(method).orders[1].strong == 1 ? 0.01 : 0.11;  // Euler's is 5 √(h/2)
            for (Count i = 0; i < end.size(); ++i)
                ASSERT_NEAR(std::log(end[i][1]), end[i][0] - (stratonovich ? 0 : 0.5), allowed)
                    << scheme_of(method).name;
        }
    }
}

TEST(Schemes, TamingKeepsAFastDriftFinite) {
    Dynamics dynamics{typed_sde({"-x^5"}, {"1"}), even_times(0, 1, 100)};
    Field position = start_from(gaussian({10}, 0), Scalar::float64, 10);
    EXPECT_TRUE(Integrator(dynamics, Scalar::float64).advance({&position}, {0, 10}, 0, 100));
    dynamics.method = Method::tamed;
    EXPECT_THAT(run(dynamics, gaussian({10}, 0), Scalar::float64, 10).values,
                testing::Each(testing::DoubleNear(0, 2)));
}

TEST(Reversal, DriftHasAndersonsTermsForFullNoise) {
    const Sde sde = model_with(NoiseKind::general);
    const Exprs score = {formula("-x*y"), formula("t - y")};
    Exprs expected;
    for (int i = 0; i < 2; ++i) {
        const Exprs a = covariance_row(sde, i);
        Expr sum;
        for (int j = 0; j < 2; ++j) sum += derivative(a[j], Expr::variable(j)) + a[j] * score[j];
        expected.push_back((1 + 0.25) / 2 * sum - sde.drift[i]);
    }
    Tape ours(reversed(sde, score, 0.5).drift);
    Tape direct(expected);
    const std::array x = {0.7, -1.2};
    for (int i = 0; i < 2; ++i) EXPECT_NEAR(ours(x, {0.4})[i], direct(x, {0.4})[i], 1e-14);
}

TEST(Reversal, ASecondOrderSchemeNeverLooksAtThePointsSingularScore) {
    const Mixture point = gaussian({1}, 0);
    for (const Method method : {Method::heun, Method::sra1, Method::weak2}) {
        const Dynamics dynamics{reversed(preset_sde({}, 1), score_call(1), 1),
                                even_times(1, 0, 500),
                                1,
                                method,
                                ExactLaw{&point, Preset{}},
                                true};
        EXPECT_THAT(run(dynamics, gaussian({0}, 1), Scalar::float64, 100).values,
                    testing::Each(testing::DoubleNear(1, 0.09)));
    }
}

}  // namespace
}  // namespace driftback::test
