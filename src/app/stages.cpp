#include "app/ensemble_stage.hpp"
#include "app/measure_stage.hpp"
#include "app/notes.hpp"

namespace driftback {
namespace {

const char* const forward_position = "forward_position";
const char* const generated_position = "generated_position";

EnsemblePlan forward_plan(const Problem& problem) {
    const Stepping stepping = *problem.forward;
    EnsemblePlan plan{"forward",
                      forward_position,
                      {problem.sde,
                       problem.dimension(),
                       even_times(0, problem.sde.t_end, stepping.steps),
                       {problem.seed, Purpose::forward_noise},
                       {}},
                      stepping.snapshots,
                      EnsemblePlan::Draw{problem.data.law, {problem.seed, Purpose::forward_start}},
                      {}};
    note_long_steps(plan.name, plan.dynamics, problem.data.law, plan.notes);
    return plan;
}

EnsemblePlan reverse_plan(const Problem& problem) {
    const ReverseSettings& reverse = *problem.reverse;
    EnsemblePlan plan{"reverse",
                      generated_position,
                      {problem.sde,
                       problem.dimension(),
                       even_times(problem.sde.t_end, 0, reverse.stepping.steps),
                       {problem.seed, Purpose::reverse_noise},
                       Score{&problem.data.law, reverse.score_error},
                       reverse.eta},
                      reverse.stepping.snapshots,
                      forward_position,
                      reverse_notes(problem)};
    note_long_steps(plan.name, plan.dynamics, problem.data.law, plan.notes);
    if (reverse.start != ReverseSettings::Start::forward) {
        plan.start = EnsemblePlan::Draw{
            reverse.start == ReverseSettings::Start::prior ? reverse.prior : problem.end_law(),
            {problem.seed, Purpose::reverse_start}};
    }
    return plan;
}

}  // namespace

std::vector<std::unique_ptr<Stage>> make_stages(const Communicator& comm, const Problem& problem) {
    std::vector<std::unique_ptr<Stage>> stages;
    if (problem.forward) stages.push_back(make_ensemble_stage(comm, problem, forward_plan(problem)));
    if (problem.reverse) stages.push_back(make_ensemble_stage(comm, problem, reverse_plan(problem)));
    if (problem.measure) stages.push_back(make_measure_stage(comm, problem, generated_position));
    return stages;
}

}  // namespace driftback
