#include "learn/process_learner.hpp"

#include <span>
#include <utility>
#include <vector>

#include "core/backend.hpp"
#include "learn/best_weights.hpp"
#include "learn/gradient_sum.hpp"
#include "learn/process_scores.hpp"

namespace driftback {
namespace {

constexpr int tasks_in_a_unit = 4;
constexpr int validation_tasks = 512;

template <class Real>
class ProcessLearner final : public Learner {
public:
    ProcessLearner(const Communicator& comm, const Training& training, const NeuralProcess& start,
                   const TaskSource& source)
        : training_(training),
          source_(source),
          start_(start),
          encoder_(start.encoder, training.optimiser),
          decoder_(start.decoder, training.optimiser),
          sum_(comm, ceil_div(training.batch, tasks_in_a_unit), encoder_->size() + decoder_->size()),
          passes_(host_threads(), {start_, *encoder_, *decoder_}) {}

    std::vector<double> step(Count number) override {
        const IdRange batch{number * training_.batch, training_.batch};
        sum_.compute([&](Count unit, int thread, Real* gradient, Real* losses) {
            const IdRange ids = batch.overlap({batch.first + unit * tasks_in_a_unit, tasks_in_a_unit});
            std::vector<Task> tasks(ids.count);
            for (Count k = 0; k < ids.count; ++k) tasks[k] = source_.draw(Split::training, ids.first + k);
            losses[0] +=
                static_cast<Real>(passes_[thread].add_gradient(tasks, 1.0 / training_.batch, gradient));
        });
        encoder_.descend(sum_.gradient(), number);
        decoder_.descend(sum_.gradient() + encoder_->size(), number);
        return {sum_.loss()};
    }

    std::vector<double> state() const override {
        std::vector<double> numbers;
        encoder_.save(numbers);
        decoder_.save(numbers);
        return numbers;
    }

    void restore(std::span<const double> state) override { decoder_.restore(encoder_.restore(state)); }
    std::vector<Mlp> networks() const override { return {encoder_.averaged(), decoder_.averaged()}; }

private:
    const Training& training_;
    const TaskSource& source_;
    NeuralProcess start_;
    Trainee<Real> encoder_;
    Trainee<Real> decoder_;
    GradientSum<Real> sum_;
    std::vector<ProcessPass<Real>> passes_;
};

}  // namespace

NeuralProcess fresh_process(const Training& training, const TaskSource& source, Aggregate aggregate,
                            double least_deviation) {
    const auto x = static_cast<int>(source.x_units.shift.size());
    const auto y = static_cast<int>(source.y_units.shift.size());
    const std::vector<int>& hidden = training.hidden;
    return {random_mlp(x + y, {hidden.begin(), hidden.end() - 1}, hidden.back(), training.activation,
                       training.seed, 3),
            random_mlp(x + hidden.back(), hidden, 2 * y, training.activation, training.seed, 4),
            aggregate,
            least_deviation,
            training.precision,
            source.x_units,
            source.y_units};
}

std::unique_ptr<Learner> make_process_learner(const Communicator& comm, const Training& training,
                                              const NeuralProcess& start, const TaskSource& source) {
    auto learner = with_real(training.precision, [&]<class Real>(Real) -> std::unique_ptr<Learner> {
        return std::make_unique<ProcessLearner<Real>>(comm, training, start, source);
    });
    if (!source.is_finite()) return learner;
    std::vector<Task> tasks(validation_tasks);
    for (int id = 0; id < validation_tasks; ++id) tasks[id] = source.draw(Split::validation, id);
    return std::make_unique<BestWeights>(std::move(learner), training.optimiser.steps,
                                         BestWeights::Watch::evenly,
                                         [tasks, now = start](const std::vector<Mlp>& networks) mutable {
                                             now.encoder = networks[0];
                                             now.decoder = networks[1];
                                             const std::vector<Band> bands = now.predict(tasks);
                                             double score = 0;
                                             for (std::size_t k = 0; k < bands.size(); ++k)
                                                 score += log_likelihood_of(tasks[k], bands[k]);
                                             return score;
                                         });
}

}  // namespace driftback
