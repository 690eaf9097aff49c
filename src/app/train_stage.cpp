#include "app/train_stage.hpp"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "app/arrays.hpp"
#include "app/model_summary.hpp"
#include "app/score_in_use.hpp"
#include "app/trainer.hpp"
#include "deck/network_file.hpp"
#include "learn/best_weights.hpp"

namespace driftback {
namespace {

class TrainStage final : public Stage {
public:
    TrainStage(const Communicator& comm, const Problem& problem)
        : comm_(comm),
          problem_(problem),
          settings_(problem.train->learning),
          validation_(problem.train->validation),
          network_(settings_.network) {}

    std::string name() const override { return "train"; }
    std::vector<std::string> needs() const override { return {}; }

    std::vector<std::string> leaves() const override {
        std::vector<std::string> arrays = {"", trained_weights, trained_frames, trained_box};
        std::ranges::transform(problem_.train->audit_steps, std::back_inserter(arrays), weights_after);
        return arrays;
    }

    void begin(State& state) override { resume(state, {}); }

    void resume(const State& state, const Json& cursor) override {
        const std::vector<double> times = training_times(settings_, problem_.sde, problem_.train->from_paths);
        const Count paths =
            std::clamp<Count>((1 << 25) / std::ssize(times) / problem_.dimension(), 256, 1 << 15);
        std::unique_ptr<Learner> learner;
        comm_.together([&] {
            noising_.emplace(training_process(), problem_.linear, times, 0, paths);
            noising_->describe(network_);
            learner = make_score_learner(comm_, settings_, network_, training_process().start, *noising_);
            if (!validation_) return;
            const Assessor assessor(training_process(), problem_.linear, validation_->rows, network_, 64);
            const bool whole = !problem_.train->audit_steps.empty() || settings_.ascent_steps > 0;
            learner = std::make_unique<BestWeights>(
                std::move(learner), settings_.training.optimiser.steps,
                whole ? BestWeights::Watch::early : BestWeights::Watch::impatiently,
                [assessor, now = network_](const std::vector<Mlp>& networks) mutable {
                    now.mlp = networks[0];
                    return -assessor(now).loss.value;
                });
        });
        trainer_.emplace(comm_, name(), std::move(learner), settings_.training.optimiser.steps, state, cursor,
                         settings_.ascent_steps);
    }

    Json cursor() const override { return trainer_->cursor(); }
    bool done() const override { return trainer_->done(); }
    AnySnapshot snapshot(State&) const override { return {}; }

    void advance(State& state, double seconds, Progress& progress) override {
        const std::vector<Count>& audits = problem_.train->audit_steps;
        const auto next =
            std::ranges::find_if(audits, [&](Count step) { return !state.contains(weights_after(step)); });
        trainer_->advance(state, next == audits.end() ? settings_.training.optimiser.steps : *next, seconds,
                          progress);
        if (next != audits.end() && *next == trainer_->step())
            store_weights(state, weights_after(*next), trainer_->learner().latest_networks()[0]);
    }

    StageResult finish(State& state) override {
        network_.mlp = trainer_->learner().networks()[0];
        Assessment assessment;
        std::optional<Assessment> unseen;
        comm_.together([&] {
            assessment =
                Assessor(problem_.process(), problem_.linear, problem_.exact_law(), network_)(network_);
            const std::optional<Mixture>& held_out = problem_.data.held_out;
            if (held_out) {
                unseen = Assessor(problem_.process(), problem_.linear, *held_out, network_)(network_);
            } else if (validation_) {
                unseen = Assessor(training_process(), problem_.linear, validation_->rows, network_)(network_);
            }
        });
        store_weights(state, trained_weights, network_.mlp);
        if (!network_.preset) store_whole(comm_, state, trained_frames, network_.frames);
        Points box(0, problem_.dimension());
        if (noising_->from_paths()) {
            box.append(network_.lower.data());
            box.append(network_.upper.data());
            store_whole(comm_, state, trained_box, box);
        }

        StageResult result{trainer_->summary(),
                           trainer_->curves(),
                           {{"score.safetensors", score_weights(problem_, network_).bytes()}}};
        result.summary["parameters"] = network_.mlp.size();
        result.summary.update(json_of(assessment));
        result.summary["notes"] = Json::array();
        if (validation_) result.summary["validation_rows"] = validation_->count;
        if (unseen) add_unseen(*unseen, result);
        if (!(assessment.loss.value < assessment.nothing))
            result.summary["notes"].push_back(
                "The network denoises no better than predicting nothing. Raise train.steps, or lower "
                "train.learning_rate.");
        result.series->dimensions.push_back({"time", assessment.times});
        result.series->variables.push_back({"denoising_loss", {"time"}, assessment.loss_by_time});
        if (assessment.true_error)
            result.series->variables.push_back({"true_error", {"time"}, assessment.error_by_time});
        trainer_.reset();
        noising_.reset();
        return result;
    }

private:
    Process training_process() const {
        return problem_.process(validation_ ? &validation_->training : nullptr);
    }

    void add_unseen(const Assessment& unseen, StageResult& result) const {
        result.summary["held_out_loss"] = json_of(unseen.loss);
        result.summary["held_out_loss_of_gaussian"] = unseen.gaussian;
        result.series->variables.push_back({"held_out_loss", {"time"}, unseen.loss_by_time});
        if (unseen.loss.value > unseen.gaussian + 0.1 * std::abs(unseen.gaussian))
            result.summary["notes"].push_back(validation_
                                                  ? "On unseen rows the network does worse than a Gaussian. "
                                                    "The table may be too small for it."
                                                  : "On unseen rows the network does worse than a Gaussian, "
                                                    "so it overfits. Set train.validation.");
    }

    void store_weights(State& state, const std::string& array, const Mlp& mlp) const {
        Points column;
        column.values = mlp.parameters;
        store_whole(comm_, state, array, column);
    }

    const Communicator& comm_;
    const Problem& problem_;
    const ScoreTraining& settings_;
    const std::optional<Validation>& validation_;
    ScoreNetwork network_;
    std::optional<Noising> noising_;
    std::optional<Trainer> trainer_;
};

}  // namespace

std::unique_ptr<Stage> make_train_stage(const Communicator& comm, const Problem& problem) {
    return std::make_unique<TrainStage>(comm, problem);
}

}  // namespace driftback
