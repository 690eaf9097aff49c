#include "app/score_in_use.hpp"

#include <cmath>
#include <memory>
#include <utility>

#include "app/grid_arrays.hpp"
#include "dynamics/step.hpp"

namespace driftback {
namespace {

ScoreNetwork load_trained(const Communicator& comm, const Problem& problem, const State& state,
                          const std::string& weights) {
    ScoreNetwork network = problem.train->learning.network;
    network.mlp.parameters = load_whole(comm, state, weights).values;
    if (state.contains(trained_frames)) network.frames = load_whole(comm, state, trained_frames);
    if (state.contains(trained_box)) {
        const Points box = load_whole(comm, state, trained_box);
        network.lower.assign(box[0], box[1]);
        network.upper.assign(box[1], box[2]);
    }
    return network;
}

}  // namespace

std::vector<std::string> score_arrays(const Problem& problem) {
    if (problem.score->kind == ScoreKind::grid) return {grid_box, grid_score, grid_score_times};
    if (problem.score->kind != ScoreKind::network || problem.score->network != nullptr) return {};
    std::vector<std::string> arrays = {trained_weights};
    if (!problem.sde.preset) arrays.emplace_back(trained_frames);
    if (problem.train->from_paths) arrays.emplace_back(trained_box);
    return arrays;
}

ScoreInUse load_grid_score(const Communicator& comm, const Problem& problem, const State& state) {
    const std::shared_ptr<const ScoreTable> table = load_score_table(comm, state);
    std::vector<double> lower;
    std::vector<double> upper;
    for (const ScoreTable::Axis& axis : table->axes) {
        lower.push_back(axis.periodic ? -INFINITY : axis.lower);
        upper.push_back(axis.periodic ? INFINITY : axis.upper);
    }
    return {plus(score_call(problem.dimension()), 1, score_beyond(problem.sde, lower, upper)), table};
}

ScoreInUse load_score(const Communicator& comm, const Problem& problem, const State& state, bool precise,
                      const std::string& weights) {
    const ScoreSettings& settings = *problem.score;
    ScoreInUse score{settings.formula, {}};
    if (settings.kind == ScoreKind::exact) score.source = *problem.exact_law();
    if (settings.kind == ScoreKind::grid) score = load_grid_score(comm, problem, state);
    if (settings.kind == ScoreKind::network) {
        ScoreNetwork network =
            settings.network != nullptr ? *settings.network : load_trained(comm, problem, state, weights);
        if (precise) network.precision = Scalar::float64;
        if (!network.lower.empty())
            score.formula = plus(score.formula, 1, score_beyond(problem.sde, network.lower, network.upper));
        score.source = std::make_shared<const ScoreNetwork>(std::move(network));
    }
    score.formula = plus(score.formula, 1, settings.error);
    return score;
}

}  // namespace driftback
