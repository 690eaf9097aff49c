#include "app/cnp_stage.hpp"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "app/cnp_output.hpp"
#include "app/trainer.hpp"

namespace driftback {
namespace {

/// It trains unless it has a saved model, scores if it has tasks, and predicts if it is asked to.
class CnpStage final : public Stage {
public:
    CnpStage(const Communicator& comm, const Problem& problem)
        : comm_(comm), problem_(problem), settings_(*problem.cnp) {}

    std::string name() const override { return "cnp"; }
    std::vector<std::string> needs() const override { return {}; }
    std::vector<std::string> leaves() const override { return {""}; }
    std::vector<std::string> notes() const override { return settings_.notes; }

    void begin(State& state) override { resume(state, {}); }

    void resume(const State& state, const Json& cursor) override {
        std::unique_ptr<Learner> learner;
        comm_.together([&] {
            source_ = task_source(settings_, problem_);
            model_ = settings_.saved ? *settings_.saved
                                     : fresh_process(settings_.training, *source_, settings_.aggregate,
                                                     settings_.least_deviation);
            if (!settings_.saved) learner = make_process_learner(comm_, settings_.training, model_, *source_);
        });
        if (learner != nullptr)
            trainer_.emplace(comm_, name(), std::move(learner), settings_.training.optimiser.steps, state,
                             cursor);
    }

    Json cursor() const override { return trainer_ ? trainer_->cursor() : Json(); }
    bool done() const override { return !trainer_ || trainer_->done(); }
    AnySnapshot snapshot(State&) const override { return {}; }

    void advance(State& state, double seconds, Progress& progress) override {
        trainer_->advance(state, settings_.training.optimiser.steps, seconds, progress);
    }

    StageResult finish(State&) override {
        StageResult result{{{"seconds", 0.0}, {"steps", 0}}};
        if (source_ != nullptr) result.series.emplace();
        if (trainer_) {
            const std::vector<Mlp> networks = trainer_->learner().networks();
            model_.encoder = networks[0];
            model_.decoder = networks[1];
            result = {trainer_->summary(),
                      trainer_->curves(),
                      {{"cnp.safetensors", process_file(model_, settings_.labels)}}};
        }
        result.summary["x"] = settings_.labels.x;
        if (!settings_.dates.empty()) result.summary["dates"] = settings_.dates;
        result.summary["y"] = settings_.labels.y;
        if (source_ != nullptr) {
            add_scores(score_process(comm_, model_, *source_, settings_.test_tasks), result);
            add_examples(model_, *source_, settings_.labels, *result.series);
        }
        if (settings_.request) comm_.together([&] { add_predictions(model_, settings_, result); });
        result.summary["notes"] = settings_.notes;
        return result;
    }

private:
    const Communicator& comm_;
    const Problem& problem_;
    const CnpSettings& settings_;
    std::unique_ptr<TaskSource> source_;
    NeuralProcess model_;
    std::optional<Trainer> trainer_;
};

}  // namespace

std::unique_ptr<Stage> make_cnp_stage(const Communicator& comm, const Problem& problem) {
    return std::make_unique<CnpStage>(comm, problem);
}

}  // namespace driftback
