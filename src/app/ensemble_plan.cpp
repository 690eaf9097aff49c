#include "app/ensemble_plan.hpp"

#include "app/grid_arrays.hpp"
#include "app/notes.hpp"

namespace driftback {

namespace {

void fit_times(EnsemblePlan& plan) {
    plan.family.time_structure = plan.stepping.time_structure;
    const bool fitted = !plan.stepping.steps || plan.family.fit_to(*plan.stepping.steps);
    plan.follows_time = fitted && plan.stepping.time_structure.complete;
}

}  // namespace

EnsemblePlan forward_plan(const Problem& problem) {
    const Stepping& stepping = *problem.forward;
    const bool compared = problem.grid && !problem.grid->steady && problem.grid->points > 0;
    StepFamily family{{}, [&problem](int steps) { return even_times(0, problem.sde.t_end, steps); }};
    family.dynamics = {problem.sde, {0, problem.sde.t_end}, problem.seed,        {}, {},
                       false,       problem.domain,         stepping.observables};
    family.dynamics.compensated = stepping.compensated;
    stepping.scheme.apply_to(family.dynamics);
    EnsemblePlan plan{
        "forward",
        forward_position,
        stepping,
        family,
        EnsemblePlan::Draw{problem.data.law, {problem.seed, Purpose::forward_start}},
        forward_notes(problem),
        compared ? std::clamp(std::max(stepping.snapshots, problem.grid->snapshots), 1, 101) : 0};
    fit_times(plan);
    return plan;
}

Dynamics reverse_dynamics(const Problem& problem, const ScoreInUse& score) {
    const ReverseSettings& reverse = *problem.reverse;
    Dynamics dynamics{reversed(problem.sde, score.formula, reverse.eta),
                      {problem.first_reverse_time(), reverse.timetable.t_min},
                      problem.seed,
                      reverse.stepping.scheme.method,
                      score.source,
                      problem.singular_score() && reverse.timetable.t_min == 0,
                      problem.domain,
                      reverse.stepping.observables,
                      reverse.chain};
    dynamics.compensated = reverse.stepping.compensated;
    if (dynamics.chain) dynamics.chain->score = score.formula;
    return dynamics;
}

EnsemblePlan reverse_plan(const Problem& problem) {
    using Start = ReverseSettings::Start;
    const ReverseSettings& reverse = *problem.reverse;
    StepFamily family{{}, [&](int steps) { return falling_times(problem.sde, reverse.timetable, steps); }};
    family.dynamics = reverse_dynamics(problem, {problem.score->formula, {}});
    EnsemblePlan plan{"reverse",
                      generated_position,
                      reverse.stepping,
                      family,
                      reverse.start == Start::encoded ? encoded_position : forward_position,
                      reverse_notes(problem),
                      problem.bound && problem.bound->why_not.empty() && reverse.stepping.snapshots > 1
                          ? std::min(reverse.stepping.snapshots, 101)
                          : 0,
                      true,
                      score_arrays(problem)};
    fit_times(plan);
    const Stream stream{problem.seed, Purpose::reverse_start};
    const double first = plan.family.dynamics.times.front();
    const bool from_grid =
        reverse.start == Start::exact &&
        (!problem.exact_law() || (problem.score->kind == ScoreKind::grid && first == problem.sde.t_end));
    if (from_grid) {
        plan.start = EnsemblePlan::Draw{{}, stream};
        plan.needs.insert(plan.needs.end(), {grid_box, grid_density});
    } else if (reverse.start == Start::exact) {
        plan.start = EnsemblePlan::Draw{problem.exact_law()->at(first), stream};
    } else if (reverse.start == Start::prior || reverse.start == Start::data) {
        plan.start =
            EnsemblePlan::Draw{reverse.start == Start::prior ? *problem.prior : problem.data.law, stream};
    }
    plan.complete = [&problem, from_grid](EnsemblePlan& self, const Communicator& comm, const State& state) {
        self.family.dynamics = reverse_dynamics(problem, load_score(comm, problem, state));
        if (from_grid) std::get<EnsemblePlan::Draw>(self.start).law = load_final_law(comm, state);
    };
    return plan;
}

}  // namespace driftback
