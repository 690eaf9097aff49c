#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numbers>
#include <numeric>
#include <vector>

#include "dynamics/probe.hpp"
#include "network/optimiser.hpp"
#include "support/gradients.hpp"
#include "support/samples.hpp"

namespace driftback {
namespace {

using Keeps = Pass<double>::Keeps;

class EachActivation : public testing::TestWithParam<Activation> {};

double plainly_activated(Activation kind, double z) {
    if (kind == Activation::silu) return z / (1 + std::exp(-z));
    if (kind == Activation::relu) return std::max(z, 0.0);
    return kind == Activation::tanh ? std::tanh(z) : std::log1p(std::exp(z));
}

std::vector<double> plainly(const Mlp& mlp, std::vector<double> x) {
    for (int l = 0; l < mlp.layers(); ++l) {
        const double* weights = mlp.parameters.data() + mlp.offset(l);
        std::vector<double> y(mlp.widths[l + 1]);
        for (std::size_t o = 0; o < y.size(); ++o) {
            y[o] = std::inner_product(x.begin(), x.end(), weights + o * x.size(),
                                      weights[y.size() * x.size() + o]);
            if (l + 1 < mlp.layers()) y[o] = plainly_activated(mlp.activation, y[o]);
        }
        x = y;
    }
    return x;
}

std::vector<double> input_of(int sample) {
    return {std::sin(sample + 1.0), 3 * std::cos(2.0 * sample), 0.1 * sample - 1};
}

TEST_P(EachActivation, GradientsOfWeightsAndInputsMatchDifferences) {
    constexpr int samples = 15;
    const Mlp mlp = random_mlp(3, {21, 70}, 2, GetParam(), 1, 0);
    const auto loss_at = [](const Mlp& at, const std::vector<double>& x) {
        const std::vector<double> y = plainly(at, x);
        return y[0] * y[0] / 2 + std::sin(y[1]);
    };
    const Network<double> network(mlp);
    Pass<double> pass;
    pass.prepare(mlp.widths, samples, Keeps::slopes);
    for (int i = 0; i < samples; ++i) std::ranges::copy(input_of(i), pass.input(i));
    network.forward(pass);
    for (int i = 0; i < samples; ++i)
        std::ranges::copy(std::array{pass.output(i)[0], std::cos(pass.output(i)[1])}, pass.output_delta(i));
    Numbers<double> gradient(network.size());
    network.backward(pass, gradient.data(), true);

    test::expect_gradient(mlp, network.plain(gradient.data()), [&](const Mlp& at) {
        double sum = 0;
        for (int i = 0; i < samples; ++i) sum += loss_at(at, input_of(i));
        return sum;
    });
    for (int c = 0; c < 3; ++c) {
        const auto moved = [&](double by) {
            std::vector<double> x = input_of(7);
            x[c] += by;
            return loss_at(mlp, x);
        };
        EXPECT_NEAR(pass.input_delta(7)[c], (moved(1e-6) - moved(-1e-6)) / 2e-6, 1e-8);
    }
}

TEST_P(EachActivation, TheKernelGivesTheSameOutputs) {
    for (const Scalar precision : {Scalar::float32, Scalar::float64}) {
        ScoreNetwork network{random_mlp(3, {21, 70}, 2, GetParam(), 1, 0),
                             precision,
                             Prediction::score,
                             {Expr::clock(Clock::time)}};
        network.input_scale = 1;
        Points x(0, 2);
        for (int i = 0; i < 150; ++i) x.append(input_of(i).data());
        const Points s = Probe(2, {score_call(2), std::make_shared<const ScoreNetwork>(network)})(x, 0.3);
        for (int i = 0; i < x.size(); ++i)
            EXPECT_NEAR(s[i][1], plainly(network.mlp, {x[i][0], x[i][1], 0.3})[1],
                        precision == Scalar::float32 ? 1e-6 : 1e-14);
    }
}

// In a GPU's layout the narrow ones have their rows in shared memory, and the wide ones in main memory.
TEST_P(EachActivation, TheKernelTakesAnyWidthsInEitherPrecision) {
    const std::vector<std::pair<int, std::vector<int>>> shapes = {
        {1, {}}, {2, {64, 64}}, {3, {5, 33, 8}}, {11, {32, 9}}, {70, {130, 300}}};
    for (const auto& [d, hidden] : shapes) {
        ScoreNetwork network{random_mlp(d + 1, hidden, d, GetParam(), 1, 0),
                             Scalar::float32,
                             Prediction::score,
                             {Expr::clock(Clock::time)}};
        network.input_scale = 1;
        Routine routine{{d}, {}, {}, std::make_shared<const ScoreNetwork>(network)};
        for (const Expr& s : score_call(d)) routine.assignments.push_back({s.index(), s});
        Points x(150, d);
        for (std::size_t k = 0; k < x.values.size(); ++k) x.values[k] = std::sin(1.0 * k);
        for (const Scalar precision : {Scalar::float32, Scalar::float64}) {
            Field field("test", precision, x.size(), d, {0, x.size()});
            field.set_points(0, x);
            const auto engine = make_engine(routine, {0.3, 1}, precision);
            engine->run({&field}, {0, 7}, 0, 1);
            engine->run({&field}, {7, x.size() - 7}, 0, 1);
            const Points s = field.points(field.owned());
            for (int i = 0; i < x.size(); ++i) {
                std::vector<double> input(x[i], x[i] + d);
                input.push_back(0.3);
                ASSERT_THAT(std::vector(s[i], s[i] + d),
                            testing::Pointwise(testing::DoubleNear(1e-6), plainly(network.mlp, input)))
                    << d;
            }
        }
    }
}

INSTANTIATE_TEST_SUITE_P(Networks, EachActivation,
                         testing::Values(Activation::silu, Activation::relu, Activation::tanh,
                                         Activation::softplus));

TEST(Networks, AdamWFollowsItsRecursion) {
    Trainee<double> trainee({{1, 1}, Activation::relu, {2, 0}}, {10, 0.1, true, 0.5, 0.1});
    double weight = 2;
    double average = 2;
    std::array<double, 2> moments{};
    for (int k = 0; k < 10; ++k) {
        Numbers<double> gradient(trainee->size());
        const double g = gradient[0] = weight - 1;
        trainee.descend(gradient.data(), k);
        moments = {0.9 * moments[0] + 0.1 * g, 0.999 * moments[1] + 0.001 * g * g};
        const double move = moments[0] / (1 - std::pow(0.9, k + 1)) /
                            (std::sqrt(moments[1] / (1 - std::pow(0.999, k + 1))) + 1e-8);
        weight -= 0.1 * std::pow(std::cos(k * std::numbers::pi / 20), 2) * (move + 0.5 * weight);
        average = std::lerp(weight, average, std::min(0.1, k / (k + 10.0)));
    }
    EXPECT_NEAR(trainee->parameters()[0], weight, 1e-13);
    EXPECT_NEAR(trainee.averaged().parameters[0], average, 1e-13);
}

}  // namespace

}  // namespace driftback
