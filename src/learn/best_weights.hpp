#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "learn/learner.hpp"

namespace driftback {

/// Early stopping: a learner whose networks are those that have scored highest on data that it does not see.
class BestWeights final : public Learner {
public:
    using Score = std::function<double(const std::vector<Mlp>&)>;

    enum class Watch {
        evenly,  // it scores after each hundredth of the steps
        early,   // and each time that they have grown by a tenth, since a small table is learned in hundreds
        impatiently,  // and it gives up once the score has long been a tenth below its best
    };

    BestWeights(std::unique_ptr<Learner> learner, Count steps, Watch watch, Score score);

    std::vector<std::string> curves() const override { return learner_->curves(); }
    std::vector<double> step(Count number) override;
    std::vector<double> state() const override;
    void restore(std::span<const double> state) override;
    std::vector<Mlp> networks() const override { return best_; }
    std::vector<Mlp> latest_networks() const override { return learner_->networks(); }
    std::optional<Count> best_step() const override {
        return early_ ? std::optional(best_step_) : std::nullopt;
    }
    bool gave_up() const override { return gave_up_; }

private:
    std::unique_ptr<Learner> learner_;
    Count steps_;
    bool early_;
    bool impatient_;
    Score score_;
    std::vector<Mlp> best_;
    double best_score_;
    Count best_step_ = 0;
    bool gave_up_ = false;
};

}  // namespace driftback
