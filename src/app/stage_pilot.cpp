#include "app/stage_pilot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/breakdown.hpp"
#include "app/step_errors.hpp"
#include "core/errors.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

PilotTask task_of(const Problem& problem, const EnsemblePlan& plan, int least) {
    const Stepping& stepping = plan.stepping;
    const int multiple =
        std::lcm(std::max(1, stepping.snapshots - 1), std::max(1, stepping.records.value_or(11) - 1));
    const StepGoal goal{problem.particles,           stepping.steps, stepping.tolerance, stepping.pilot,
                        std::min(multiple, 100'000), least};
    const bool listed =
        plan.family.dynamics.backward() && problem.reverse->timetable.spacing == Spacing::listed;
    const Typical typical(problem.sde, problem.domain, problem.data.law);
    return {plan.family, goal, typical, problem.data.units, problem.precision, stepping.scheme.least_steps,
            !listed};
}

/// JSON writes null for what is not finite.
std::vector<double> numbers_in(const Json& list) {
    std::vector<double> numbers;
    for (const Json& entry : list) numbers.push_back(entry.is_number() ? entry.get<double>() : NAN);
    return numbers;
}

PilotCursor pilot_cursor_in(const Json& json) {
    if (json.is_null()) return {};
    const Json& barrier = json.at("barrier");
    PilotCursor cursor{{},
                       {barrier.at(0), barrier.at(1), barrier.at(2), barrier.at(3)},
                       json.at("spent"),
                       json.at("particle_steps"),
                       json.at("run"),
                       {}};
    cursor.marks = marks_in(json.at("steps_taken"));
    for (const Json& entry : json.at("levels")) {
        PilotLevel level{entry.at("steps"), entry.at("halvings"), entry.at("particles"), entry.at("taken"),
                         entry.at("diverged")};
        level.difference = numbers_in(entry.at("difference"));
        level.error = numbers_in(entry.at("error"));
        level.value = numbers_in(entry.at("value"));
        level.spread = numbers_in(entry.at("spread"));
        cursor.levels.push_back(level);
    }
    return cursor;
}

}  // namespace

StagePilot::StagePilot(const Communicator& comm, const Problem& problem, const EnsemblePlan& plan, int least,
                       const Json& cursor)
    : problem_(problem),
      plan_(plan),
      has_error_(std::isfinite(weak_order(plan.family.dynamics).expected)),
      pilot_(comm, task_of(problem, plan, least), pilot_cursor_in(cursor)) {}

Json StagePilot::cursor() const {
    const PilotCursor cursor = pilot_.cursor();
    Json levels = Json::array();
    for (const PilotLevel& level : cursor.levels) {
        levels.push_back({{"steps", level.steps},
                          {"halvings", level.halvings},
                          {"particles", level.particles},
                          {"taken", level.taken},
                          {"diverged", level.diverged},
                          {"difference", level.difference},
                          {"error", level.error},
                          {"value", level.value},
                          {"spread", level.spread}});
    }
    return {
        {"levels", levels},
        {"barrier", {cursor.barrier.steps, cursor.barrier.component, cursor.barrier.at, cursor.barrier.pole}},
        {"spent", cursor.spent},
        {"particle_steps", cursor.particle_steps},
        {"run", cursor.run},
        {"steps_taken", json_of(cursor.marks)}};
}

std::optional<SettledSteps> StagePilot::advance(State& state, const Pilot::Start& start, double seconds) {
    const Dynamics& dynamics = plan_.family.dynamics;
    const std::optional<int>& given = plan_.stepping.steps;
    if (has_error_ && dynamics.chain && !dynamics.chain->has_limit())
        return {{*given,
                 {{"reason", "shorter steps with such a σ do not lead to any SDE"},
                  {"notes",
                   {"There is no step error, since shorter steps with such a σ do not lead to any SDE."}}}}};
    if (has_error_ && plan_.stepping.pilot == 0) return {{*given, {{"reason", plan_.name + ".pilot is 0"}}}};

    if (!progress_) progress_.emplace(plan_.name + " pilot ");
    progress_->report(pilot_.progress(), 1);
    const std::optional<StepChoice> choice = pilot_.advance(state, start, seconds);
    if (!choice) return std::nullopt;
    progress_.reset();
    refuse_if_failed(*choice);
    const Json errors = step_errors_of(problem_, plan_, *choice, pilot_.cursor());
    const std::string steps = counted(choice->steps, "step");
    const std::string chosen = fmt::format("{} of {}", steps, scheme_of(dynamics.method).name);
    if (errors["particles"] > 0) {
        say(fmt::format("{}: a pilot of {} {} in {:.3f} s", plan_.name,
                        counted(errors["particles"], "particle"),
                        given ? "measured the error of " + steps : "chose " + chosen, watch_.seconds()));
    } else if (!given) {
        say(fmt::format("{}: the transitions are exact, so its {} leave no bias", plan_.name, steps));
    }
    return {{choice->steps, errors}};
}

void StagePilot::refuse_if_failed(const StepChoice& choice) const {
    if (choice.outcome == StepChoice::Outcome::diverged && !plan_.stepping.steps) {
        throw RunError(
            (pilot_.breakdown() ? explain(problem_, plan_, pilot_.broken_times(), *pilot_.breakdown())
                                : plan_.name + ": a particle became NaN or infinite") +
            "\nEvery pilot with fewer steps failed too, so the SDE itself may blow up or leave its range");
    }
    if (choice.outcome == StepChoice::Outcome::out_of_reach) {
        throw RunError(fmt::format("{0}.tolerance = {1} would take over {2:.0e} steps of {3}. Loosen it{4}",
                                   plan_.name, *plan_.stepping.tolerance, 1.0 * most_steps,
                                   scheme_of(plan_.stepping.scheme.method).name,
                                   plan_.stepping.scheme.method == Method::euler
                                       ? ", or choose a method of second order, such as \"weak2\""
                                       : ""));
    }
}

}  // namespace driftback
