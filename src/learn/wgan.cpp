#include "learn/wgan.hpp"

#include <cmath>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "core/backend.hpp"
#include "learn/best_weights.hpp"
#include "learn/gradient_sum.hpp"
#include "metrics/nearest.hpp"

namespace driftback {

Points Generator::operator()(std::uint64_t seed, IdRange ids) const {
    Points x = evaluate(mlp, precision,
                        draw(centred_gaussian(mlp.widths.front()), {seed, Purpose::generated_latents}, ids));
    units.to_user(x);
    return x;
}

Units wgan_units(const Mixture& data) {
    const std::vector<double> variance = data.variance();
    const double length =
        std::sqrt(std::accumulate(variance.begin(), variance.end(), 0.0) / data.dimension());
    return {data.mean(), std::vector<double>(data.dimension(), length > 0 ? length : 1)};
}

template <class Real>
double add_penalty(const Network<Real>& critic, int samples, double weight, Pass<Real>& pass,
                   Pass<Real>& tangent, Real* gradient) {
    const int d = critic.widths().front();
    critic.forward(pass);
    for (int i = 0; i < samples; ++i) pass.output_delta(i)[0] = 1;
    critic.backward(pass, nullptr, true);
    tangent.prepare(critic.widths(), samples, Pass<Real>::Keeps::none);
    double penalty = 0;
    for (int i = 0; i < samples; ++i) {
        const Real* slope = pass.input_delta(i);
        const double length = std::sqrt(std::inner_product(slope, slope + d, slope, 0.0));
        const double excess = std::max(length - 1, 0.0);
        penalty += weight * excess * excess;
        for (int c = 0; c < d; ++c)
            tangent.input(i)[c] = static_cast<Real>(2 * weight * excess / (excess + 1) * slope[c]);
    }
    critic.backward_twice(pass, tangent, gradient);
    return penalty;
}

template double add_penalty(const Network<float>&, int, double, Pass<float>&, Pass<float>&, float*);
template double add_penalty(const Network<double>&, int, double, Pass<double>&, Pass<double>&, double*);

namespace {

Optimiser critic_optimiser(const WganTraining& settings) {
    Optimiser optimiser = settings.training.optimiser;
    optimiser.steps *= settings.critic_steps;
    return optimiser;
}

/// The critic f raises E f(data) − E f(generated), less the penalty at points between the two, and the
/// generator lowers it.
template <class Real>
class WganLearner final : public Learner {
public:
    WganLearner(const Communicator& comm, const WganTraining& settings, const Mixture& data,
                const Units& units)
        : settings_(settings),
          training_(settings.training),
          d_(data.dimension()),
          generator_(
              random_mlp(settings.latent, training_.hidden, d_, training_.activation, training_.seed, 1),
              training_.optimiser),
          critic_(random_mlp(d_, training_.hidden, 1, training_.activation, training_.seed, 2),
                  critic_optimiser(settings)),
          generator_sum_(comm, ceil_div(training_.batch, micro_batch), generator_->size()),
          critic_sum_(comm, ceil_div(training_.batch, micro_batch), critic_->size()),
          data_(units.to_model(data), {training_.seed, Purpose::training_data}),
          latents_(centred_gaussian(settings.latent), {training_.seed, Purpose::training_noise}),
          scratch_(host_threads()) {}

    std::vector<std::string> curves() const override { return {"loss", "penalty"}; }

    std::vector<double> step(Count number) override {
        const int rounds = settings_.critic_steps + 1;
        for (int round = 0; round < rounds; ++round) {
            const IdRange batch{(number * rounds + round) * training_.batch, training_.batch};
            const bool last = round + 1 == rounds;
            latents_.fetch(batch);
            data_.fetch(batch);
            (last ? generator_sum_ : critic_sum_)
                .compute([&](Count unit, int thread, Real* gradient, Real* losses) {
                    const IdRange ids = batch.overlap({batch.first + unit * micro_batch, micro_batch});
                    last ? add_for_generator(ids, scratch_[thread], gradient)
                         : add_for_critic(ids, scratch_[thread], gradient, losses);
                });
            if (!last) critic_.descend(critic_sum_.gradient(), number * settings_.critic_steps + round);
        }
        generator_.descend(generator_sum_.gradient(), number);
        return {critic_sum_.loss(0), critic_sum_.loss(1)};
    }

    std::vector<double> state() const override {
        std::vector<double> numbers;
        generator_.save(numbers);
        critic_.save(numbers);
        return numbers;
    }

    void restore(std::span<const double> state) override { critic_.restore(generator_.restore(state)); }
    std::vector<Mlp> networks() const override { return {generator_.averaged(), critic_.averaged()}; }

private:
    using Keeps = typename Pass<Real>::Keeps;

    struct Scratch {
        Pass<Real> made, judged, tangent;
    };

    void generate(IdRange ids, Pass<Real>& pass, Keeps keeps) const {
        pass.prepare(generator_->widths(), static_cast<int>(ids.count), keeps);
        for (int i = 0; i < ids.count; ++i)
            std::copy_n(latents_[ids.first + i], settings_.latent, pass.input(i));
        generator_->forward(pass);
    }

    /// Takes the critic forward and back for the loss `sign` · E f. Returns that loss.
    template <class Point>
    double judge(int count, const Point& point, double sign, Pass<Real>& pass, Real* gradient) const {
        pass.prepare(critic_->widths(), count, Keeps::slopes);
        for (int i = 0; i < count; ++i) std::copy_n(point(i), d_, pass.input(i));
        critic_->forward(pass);
        double loss = 0;
        for (int i = 0; i < count; ++i) {
            loss += sign * pass.output(i)[0] / training_.batch;
            pass.output_delta(i)[0] = static_cast<Real>(sign / training_.batch);
        }
        critic_->backward(pass, gradient, gradient == nullptr);
        return loss;
    }

    void add_for_critic(IdRange ids, Scratch& scratch, Real* gradient, Real* losses) const {
        const auto count = static_cast<int>(ids.count);
        generate(ids, scratch.made, Keeps::none);
        const auto real = [&](int i) { return data_[ids.first + i]; };
        const auto made = [&](int i) { return scratch.made.output(i); };
        const double of_data = judge(count, real, -1, scratch.judged, gradient);
        losses[0] -= static_cast<Real>(of_data + judge(count, made, 1, scratch.judged, gradient));
        scratch.judged.prepare(critic_->widths(), count, Keeps::curvatures);
        for (int i = 0; i < count; ++i) {
            const double share = uniform({training_.seed, Purpose::training_choices}, ids.first + i);
            for (int c = 0; c < d_; ++c)
                scratch.judged.input(i)[c] =
                    static_cast<Real>(real(i)[c] + share * (made(i)[c] - real(i)[c]));
        }
        losses[1] += static_cast<Real>(add_penalty(*critic_, count, settings_.penalty / training_.batch,
                                                   scratch.judged, scratch.tangent, gradient));
    }

    void add_for_generator(IdRange ids, Scratch& scratch, Real* gradient) const {
        const auto count = static_cast<int>(ids.count);
        generate(ids, scratch.made, Keeps::slopes);
        judge(count, [&](int i) { return scratch.made.output(i); }, -1, scratch.judged, nullptr);
        for (int i = 0; i < count; ++i)
            std::copy_n(scratch.judged.input_delta(i), d_, scratch.made.output_delta(i));
        generator_->backward(scratch.made, gradient, false);
    }

    const WganTraining& settings_;
    const Training& training_;
    int d_;
    Trainee<Real> generator_;
    Trainee<Real> critic_;
    GradientSum<Real> generator_sum_;
    GradientSum<Real> critic_sum_;
    DrawsAhead data_;
    DrawsAhead latents_;
    std::vector<Scratch> scratch_;
};

}  // namespace

std::unique_ptr<Learner> make_wgan_learner(const Communicator& comm, const WganTraining& settings,
                                           const Mixture& data, const Units& units) {
    return with_real(settings.training.precision, [&]<class Real>(Real) -> std::unique_ptr<Learner> {
        return std::make_unique<WganLearner<Real>>(comm, settings, data, units);
    });
}

// The density of the samples at a row is inversely as the d-th power of the distance to its k-th nearest.
std::unique_ptr<Learner> with_best_generator(std::unique_ptr<Learner> learner, const WganTraining& settings,
                                             const Mixture& rows, const Units& units) {
    const Training& training = settings.training;
    const Count samples = std::clamp((1 << 17) / rows.dimension(), 256, 8192);
    const auto score = [&training, &units, samples,
                        unseen = KdTree(draw(rows, {training.seed, Purpose::assessment_data}, {0, 1024}),
                                        16)](const std::vector<Mlp>& networks) {
        constexpr int k = 5;
        const KdTree made(Generator{networks[0], training.precision, units}(training.seed, {0, samples}), 16);
        double sum = 0;
        visit_nearest(made, unseen, {0, unseen.first_leaf()}, k,
                      [&](Count, const Neighbour* near) { sum -= std::log(near[k - 1].square + 1e-300); });
        return sum;
    };
    return std::make_unique<BestWeights>(std::move(learner), training.optimiser.steps,
                                         BestWeights::Watch::early, score);
}

}  // namespace driftback
