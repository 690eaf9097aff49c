#include "learn/best_weights.hpp"

#include <cmath>
#include <limits>
#include <utility>

namespace driftback {

BestWeights::BestWeights(std::unique_ptr<Learner> learner, Count steps, Watch watch, Score score)
    : learner_(std::move(learner)),
      steps_(steps),
      early_(watch != Watch::evenly),
      impatient_(watch == Watch::impatiently),
      score_(std::move(score)),
      best_(learner_->networks()),
      best_score_(-std::numeric_limits<double>::max()) {}

std::vector<double> BestWeights::step(Count number) {
    std::vector<double> values = learner_->step(number);
    const auto tenths = [](Count step) { return std::floor(10 * std::log(static_cast<double>(step) + 30)); };
    if ((number + 1) * 100 / steps_ == number * 100 / steps_ &&
        !(early_ && tenths(number + 1) > tenths(number)))
        return values;
    std::vector<Mlp> now = learner_->networks();
    if (const double score = score_(now); score > best_score_) {
        best_ = std::move(now);
        best_score_ = score;
        best_step_ = number + 1;
    } else if (impatient_ && number > std::max<Count>(500, 4 * best_step_)) {
        gave_up_ = score < best_score_ - 0.1 * std::abs(best_score_);
    }
    return values;
}

std::vector<double> BestWeights::state() const {
    std::vector<double> numbers = learner_->state();
    numbers.push_back(best_score_);
    for (const Mlp& mlp : best_) numbers.insert(numbers.end(), mlp.parameters.begin(), mlp.parameters.end());
    if (early_) numbers.insert(numbers.end(), {static_cast<double>(best_step_), gave_up_ ? 1.0 : 0.0});
    return numbers;
}

void BestWeights::restore(std::span<const double> state) {
    learner_->restore(state);
    state = state.subspan(learner_->state().size());
    best_score_ = state[0];
    state = state.subspan(1);
    for (Mlp& mlp : best_) {
        std::copy_n(state.begin(), mlp.size(), mlp.parameters.begin());
        state = state.subspan(mlp.size());
    }
    if (!early_) return;
    best_step_ = static_cast<Count>(state[0]);
    gave_up_ = state[1] != 0;
}

}  // namespace driftback
