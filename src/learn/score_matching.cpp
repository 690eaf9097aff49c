#include "learn/score_matching.hpp"

#include <cmath>
#include <span>

#include "core/backend.hpp"
#include "formula/tape.hpp"
#include "learn/gradient_sum.hpp"
#include "model/timetable.hpp"

namespace driftback {
namespace {

template <class Real>
class ScoreLearner final : public Learner {
public:
    ScoreLearner(const Communicator& comm, const ScoreTraining& settings, const ScoreNetwork& network,
                 const Mixture& data, const Noising& noising)
        : settings_(settings),
          noising_(noising),
          d_(data.dimension()),
          pairs_((settings.training.batch + 1) / 2),
          features_(0, static_cast<int>(network.time_features.size())),
          trainee_(network.mlp, settings.training.optimiser),
          sum_(comm, ceil_div(2 * pairs_, micro_batch), trainee_->size()),
          data_(data, {settings.training.seed, Purpose::training_data}),
          normals_(centred_gaussian(d_), {settings.training.seed, Purpose::training_noise}),
          scratch_(host_threads(), {{}, NoisedPair(d_), {}}) {
        Tape tape(network.time_features);
        const bool as_predicted = noising.from_paths() || (settings.weighting == Weighting::prediction &&
                                                           network.predict != Prediction::score);
        for (int time = 0; time < std::ssize(noising.times()); ++time) {
            features_.append(tape({}, {noising.times()[time]}).data());
            const std::vector<NetworkTerms> terms = network.terms_at(noising.times()[time]);
            for (int c = 0; c < d_; ++c) {
                const auto [centre, scale, skip, gain] = terms[c];
                const double to_epsilon = noising.frames(time)[c].noise * gain;
                terms_.push_back({centre, scale, -skip / gain, -1 / gain,
                                  (as_predicted ? 1 : to_epsilon * to_epsilon) / (2.0 * pairs_ * d_)});
            }
        }
    }

    std::vector<double> step(Count number) override {
        const IdRange ids{number * pairs_, pairs_};
        if (!noising_.from_paths()) data_.fetch(ids);
        normals_.fetch(ids);
        sum_.compute([&](Count unit, int thread, Real* gradient, Real* losses) {
            const IdRange pairs = IdRange{unit * micro_batch / 2, micro_batch / 2}.overlap({0, pairs_});
            losses[0] += static_cast<Real>(add_gradient(number, pairs, scratch_[thread], gradient));
        });
        trainee_.descend(sum_.gradient(), number);
        return {sum_.loss()};
    }

    std::vector<double> state() const override {
        std::vector<double> numbers;
        trainee_.save(numbers);
        return numbers;
    }

    void restore(std::span<const double> state) override { trainee_.restore(state); }
    std::vector<Mlp> networks() const override { return {trainee_.averaged()}; }

private:
    /// The target is of_x · (x − centre) ± of_pull · pull.
    struct Terms {
        double centre;
        double scale;
        double of_x;
        double of_pull;
        double weight;
    };

    struct Aim {
        double target;
        double weight;
    };

    struct Scratch {
        Pass<Real> pass;
        NoisedPair pair;
        std::vector<Aim> aims;
    };

    /// The pairs of a batch are spread evenly over the times.
    void set_inputs(Count step, IdRange pairs, Scratch& scratch) const {
        const Stream choices{settings_.training.seed, Purpose::training_choices};
        const double shift = uniform(choices, step, 1);
        const double times_per_pair = static_cast<double>(features_.size()) / pairs_;
        const int first_x = settings_.network.time_first ? features_.dimension : 0;
        for (int k = 0; k < pairs.count; ++k) {
            const Count id = step * pairs_ + pairs.first + k;
            const auto time = static_cast<int>(std::min<Count>(
                (static_cast<double>(pairs.first + k) + shift) * times_per_pair, features_.size() - 1));
            const bool path = noising_.from_paths();
            noising_.noise(time, path ? nullptr : data_[id],
                           path ? static_cast<Count>(uniform(choices, id) * 0x1p40) : 0, normals_[id],
                           scratch.pair);
            for (int side = 0; side < 2; ++side) {
                Real* input = scratch.pass.input(2 * k + side);
                std::copy_n(features_[time], features_.dimension, input + (first_x > 0 ? 0 : d_));
                const double sign = 1 - 2 * side;
                for (int c = 0; c < d_; ++c) {
                    const Terms& terms = terms_[time * d_ + c];
                    const double x = scratch.pair.mean[c] + sign * scratch.pair.offset[c] - terms.centre;
                    input[first_x + c] = static_cast<Real>(x * terms.scale);
                    scratch.aims[(2 * k + side) * d_ + c] = {
                        terms.of_x * x + sign * terms.of_pull * scratch.pair.pull[c], terms.weight};
                }
            }
        }
    }

    double add_gradient(Count step, IdRange pairs, Scratch& scratch, Real* gradient) const {
        const auto samples = static_cast<int>(2 * pairs.count);
        Pass<Real>& pass = scratch.pass;
        pass.prepare(trainee_->widths(), samples, Pass<Real>::Keeps::slopes);
        scratch.aims.resize(samples * d_);
        set_inputs(step, pairs, scratch);
        trainee_->forward(pass);
        // Beside paths the targets are huge, and their squares say nothing of the network.
        const double left_out = noising_.from_paths() ? 1 : 0;
        const double twice = step < settings_.ascent_steps ? -2 : 2;
        double loss = 0;
        for (int i = 0; i < samples; ++i) {
            for (int c = 0; c < d_; ++c) {
                const auto [target, weight] = scratch.aims[i * d_ + c];
                const double miss = pass.output(i)[c] - target;
                loss += weight * (miss * miss - left_out * target * target);
                pass.output_delta(i)[c] = static_cast<Real>(twice * weight * miss);
            }
        }
        trainee_->backward(pass, gradient, false);
        return loss;
    }

    const ScoreTraining& settings_;
    const Noising& noising_;
    int d_;
    int pairs_;
    Points features_;           // for each time
    std::vector<Terms> terms_;  // for each time and component
    Trainee<Real> trainee_;
    GradientSum<Real> sum_;
    DrawsAhead data_;
    DrawsAhead normals_;
    std::vector<Scratch> scratch_;
};

}  // namespace

// Each time has the weight of an error in ε, so the density of the times is λ / v. For g² that is the rate at
// which the logarithm of the signal-to-noise ratio falls, and for a linear SDE roughly 1/t.
std::vector<double> training_times(const ScoreTraining& settings, const Sde& sde, bool from_paths) {
    const int count = sde.preset ? 1024 : (from_paths ? 128 : 256);
    const double t_min = settings.network.t_min;
    std::vector<double> times = even_times(0, 1, count - 1);
    if (settings.weighting == Weighting::g2 && sde.preset) {
        Sde continuous = sde;
        continuous.jumps = false;
        times = falling_times(continuous, {Spacing::log_snr, t_min}, count - 1);
        std::ranges::reverse(times);
        return times;
    }
    for (double& t : times) {
        t = settings.weighting == Weighting::g2
                ? t_min * std::pow(sde.t_end / t_min, t)
                : std::lerp(t_min, sde.t_end, settings.weighting == Weighting::variance ? t : t * t);
    }
    return times;
}

std::unique_ptr<Learner> make_score_learner(const Communicator& comm, const ScoreTraining& settings,
                                            const ScoreNetwork& network, const Mixture& data,
                                            const Noising& noising) {
    return with_real(settings.training.precision, [&]<class Real>(Real) -> std::unique_ptr<Learner> {
        return std::make_unique<ScoreLearner<Real>>(comm, settings, network, data, noising);
    });
}

}  // namespace driftback
