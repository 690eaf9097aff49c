#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "learn/process_learner.hpp"
#include "learn/score_matching.hpp"
#include "learn/wgan.hpp"
#include "support/gradients.hpp"
#include "support/samples.hpp"

namespace driftback {
namespace {

TEST(Learning, ThePenaltysGradientMatchesDifferences) {
    for (const Activation activation :
         {Activation::silu, Activation::relu, Activation::tanh, Activation::softplus}) {
        Mlp critic = random_mlp(2, {9, 20, 5}, 1, activation, 1, 0);
        for (double& parameter : critic.parameters) parameter *= 4;
        const auto penalty = [](const Mlp& at, Mlp* gradient = nullptr) {
            const Network<double> network(at);
            Pass<double> pass;
            Pass<double> tangent;
            pass.prepare(at.widths, 11, Pass<double>::Keeps::curvatures);
            for (int i = 0; i < 11; ++i)
                std::ranges::copy(std::array{std::sin(i), std::cos(3 * i)}, pass.input(i));
            Numbers<double> sums(network.size());
            const double value = add_penalty(network, 11, 0.1, pass, tangent, sums.data());
            if (gradient != nullptr) *gradient = network.plain(sums.data());
            return value;
        };
        Mlp gradient;
        penalty(critic, &gradient);
        test::expect_gradient(critic, gradient, penalty);
    }
}

TEST(Learning, ANeuralProcessesGradientMatchesDifferences) {
    const auto source = make_gp_tasks({{}, {0.3, 0.6}, {0.5, 1}, {}, {-1, 3}, 0.1, 2, 2}, {1, 6, 10}, 1);
    const std::vector<Task> tasks = {source->draw(Split::training, 0), source->draw(Split::training, 1),
                                     source->draw(Split::training, 2)};
    for (const Aggregate aggregate : {Aggregate::mean, Aggregate::sum, Aggregate::max}) {
        for (const Training& training :
             {Training{{7, 18, 5}, Activation::silu}, {{7, 18}, Activation::relu}, {{6}, Activation::tanh}}) {
            const NeuralProcess model = fresh_process(training, *source, aggregate, 0.1);
            Numbers<double> sums;
            const auto loss = [&](const Mlp& encoder, const Mlp& decoder) {
                const Network<double> first(encoder);
                const Network<double> second(decoder);
                sums.assign(first.size() + second.size(), 0);
                return ProcessPass<double>(model, first, second).add_gradient(tasks, 0.5, sums.data());
            };
            loss(model.encoder, model.decoder);
            const Network<double> encoder(model.encoder);
            const std::array gradients = {encoder.plain(sums.data()),
                                          Network<double>(model.decoder).plain(sums.data() + encoder.size())};
            test::expect_gradient(model.encoder, gradients[0],
                                  [&](const Mlp& at) { return loss(at, model.decoder); });
            test::expect_gradient(model.decoder, gradients[1],
                                  [&](const Mlp& at) { return loss(model.encoder, at); });
        }
    }
}

// After one step, Adam's first moment is a tenth of the gradient.
TEST(Learning, ScoreMatchingDescendsItsOwnLoss) {
    const Mixture data = test::ring();
    const Sde sde = preset_sde({}, 2);
    const Communicator comm = Communicator::self();
    for (const Prediction predict : {Prediction::epsilon, Prediction::x0, Prediction::v, Prediction::score}) {
        ScoreTraining settings{{{}, {}, 70, {1}, Scalar::float64},
                               {random_mlp(3, {6}, 2, Activation::silu, 1, 0),
                                Scalar::float64,
                                predict,
                                {Expr::clock(Clock::time)},
                                false,
                                0.05,
                                {},
                                sde.preset,
                                {0, 0},
                                {1, 2}},
                               Weighting::variance};
        const Noising noising({data, sde, {}, 1, Method::euler, 1}, {}, {0.05, 0.3, 1}, 0, 0);
        std::vector<double> state;
        const auto loss = [&](const Mlp& at) {
            ScoreNetwork network = settings.network;
            network.mlp = at;
            const auto learner = make_score_learner(comm, settings, network, data, noising);
            const double value = learner->step(0)[0];
            state = learner->state();
            return value;
        };
        loss(settings.network.mlp);
        const Network<double> layout(settings.network.mlp);
        Mlp gradient = layout.plain(state.data() + layout.size());
        for (double& entry : gradient.parameters) entry *= 10;
        test::expect_gradient(settings.network.mlp, gradient, loss);
    }
}

}  // namespace

}  // namespace driftback
