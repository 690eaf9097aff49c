#include "app/stage_pilot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/breakdown.hpp"
#include "core/errors.hpp"
#include "dynamics/schemes.hpp"
#include "parallel/gather.hpp"

namespace driftback {
namespace {

Json or_null(double error) {
    return std::isfinite(error) ? Json(to_three_digits(error)) : Json();
}

/// The pilot's own noise is counted in, so an error that it cannot resolve is not understated.
Json magnitudes(const std::vector<Bias>& biases) {
    Json list = Json::array();
    for (const Bias& bias : biases) list.push_back(or_null(std::hypot(bias.value, bias.error)));
    return list;
}

Json errors_of(const PilotResult& pilot) {
    Json exits = magnitudes(pilot.exits);
    exits.push_back(or_null(pilot.relative_rate_error));
    return {{"particles", pilot.particles},
            {"mean", magnitudes(pilot.mean)},
            {"std", magnitudes(pilot.deviation)},
            {"observables", magnitudes(pilot.observables)},
            {"exits", exits},
            {"path", or_null(pilot.path_error)},
            {"standardised_path", or_null(pilot.standardised_path_error)},
            {"notes", Json::array()}};
}

PilotResult no_errors(const Dynamics& dynamics) {
    const std::vector<Bias> zeros(dynamics.dimension());
    return {0, zeros, zeros, std::vector<Bias>(dynamics.observables.names.size())};
}

/// The largest clear error of a mean or a standard deviation, as a share of that component's spread.
double gross_error(const Problem& problem, const EnsemblePlan& plan, const PilotResult& pilot) {
    const std::vector<double> data = problem.data.law.variance();
    double worst = 0;
    for (std::size_t c = 0; c < pilot.mean.size(); ++c) {
        if (plan.dynamics.backward() && data[c] == 0)
            continue;  // a point's spread cannot be missed by a share
        const double spread = std::max(pilot.deviation[c].size, 1e-2 * pilot.mean[c].size);
        for (const Bias& bias : {pilot.mean[c], pilot.deviation[c]}) {
            if (std::abs(bias.value) > 3.5 * bias.error && spread > 0)
                worst = std::max(worst, std::abs(bias.value) / spread);
        }
    }
    return worst;
}

const std::array<std::string, 2> pilot_arrays = {"pilot_coarse", "pilot_fine"};

}  // namespace

StagePilot::StagePilot(const Communicator& comm, const Problem& problem, const EnsemblePlan& plan,
                       const Json& cursor)
    : comm_(comm), problem_(problem), plan_(plan) {
    const Stepping& stepping = plan.stepping;
    // Each rank holds all of a pilot's end points.
    const Count most =
        std::min<Count>(1 << 20, (1 << 22) / (problem.dimension() + std::ssize(stepping.observables.names)));
    const Count least = std::clamp<Count>(
        stepping.pilot.value_or(std::clamp<Count>(problem.particles / 64, 512, 1 << 17)), 64, most);
    const Count wanted = std::max<Count>(problem.particles / 8, stepping.tolerance ? 1 << 16 : 1 << 12);
    const int multiple =
        std::lcm(std::max(1, stepping.snapshots - 1), std::max(1, stepping.records.value_or(11) - 1));
    goal_ = {stepping.tolerance, problem.particles, std::clamp(wanted, least, most),
             std::min(multiple, 100'000), weak_order(plan.dynamics)};
    const bool smooth = problem.domain.axes.empty() && problem.sde.nonnegative.empty();
    const auto first_steps = [&] {
        return std::max(stepping.tolerance && smooth ? 10 : 100,
                        steps_to_follow(problem.sde, problem.data.law.mean(), 0.02));
    };
    search_ = {stepping.steps ? *stepping.steps : goal_.rounded(first_steps()), least};
    if (cursor.is_null()) return;
    const Json& search = cursor.at("search");
    search_ = {search.at(0), search.at(1), search.at(2), search.at(3), search.at(4), search.at(5)};
    run_ = cursor.at("run");
    if (!cursor.at("steps_taken").is_null()) march_.emplace(comm, search_.size, cursor.at("steps_taken"));
}

Json StagePilot::cursor() const {
    return {{"search",
             {search_.steps, search_.size, search_.promised, search_.last_noise, search_.doublings,
              search_.last_loose}},
            {"run", run_},
            {"steps_taken", march_ ? march_->marks() : Json()}};
}

std::optional<SettledSteps> StagePilot::advance(State& state, const Start& start, double seconds) {
    if (std::isinf(goal_.order))
        return {{plan_.stepping.steps.value_or(goal_.rounded(100)), errors_of(no_errors(plan_.dynamics))}};
    if (plan_.dynamics.chain && !plan_.dynamics.chain->has_limit())
        return {{search_.steps,
                 {{"reason", "shorter steps with such a σ do not lead to any SDE"},
                  {"notes",
                   {"There is no step error, since shorter steps with such a σ do not lead to any SDE."}}}}};
    if (plan_.stepping.pilot == 0) return {{search_.steps, {{"reason", plan_.name + ".pilot is 0"}}}};

    if (!integrator_) {
        dynamics_ = plan_.with_steps(search_.steps);
        comm_.together([&] {
            integrator_.emplace(dynamics_, problem_.precision, run_ == 0 ? Coupling::coarse : Coupling::fine);
        });
    }
    const std::string& name = pilot_arrays.at(run_);
    const IdRange ids = comm_.owned(search_.size);
    if (!march_) {
        start(state.try_emplace(name, name, problem_.precision, search_.size, problem_.dimension(), ids)
                  .first->second);
        integrator_->start(Particles::in(state, name, dynamics_), ids);
        march_.emplace(comm_, search_.size);
    }
    if (!progress_) progress_.emplace(fmt::format("{} pilot of {} steps", plan_.name, search_.steps));
    const double work = static_cast<double>(search_.size) * search_.steps;
    progress_->report(run_ * work + (1 + run_) * march_->particle_steps(), 3 * work);
    const std::optional<Breakdown> breakdown =
        march_->advance(*integrator_, Particles::in(state, name, dynamics_), search_.steps, seconds);
    if (!breakdown && march_->slowest() < search_.steps) return std::nullopt;

    std::optional<PilotResult> result;
    if (!breakdown && run_ == 1)
        result = assess_pilot(dynamics_, problem_.data.units, {end_of(state, 0), end_of(state, 1)});
    march_.reset();
    integrator_.reset();
    run_ = breakdown ? 0 : 1 - run_;
    if (run_ == 1) return std::nullopt;
    progress_.reset();
    std::erase_if(state, [](const auto& entry) { return entry.first.starts_with("pilot_"); });
    return conclude(result, breakdown);
}

PilotEnd StagePilot::end_of(State& state, int run) {
    const Particles particles = Particles::in(state, pilot_arrays.at(run), dynamics_);
    const IdRange all{0, search_.size};
    return {
        gather_rows(comm_, integrator_->observe(particles, particles.position->owned(), search_.steps), all),
        particles.exit_step != nullptr ? gather_rows(comm_, *particles.exit_step, all) : Points()};
}

std::optional<SettledSteps> StagePilot::conclude(const std::optional<PilotResult>& result,
                                                 const std::optional<Breakdown>& breakdown) {
    const std::string& stage = plan_.name;
    SettledSteps settled{search_.steps, result
                                            ? errors_of(*result)
                                            : Json{{"reason", "the pilot's particles did not stay finite"}}};
    const auto note = [&](const std::string& text) { settled.errors["notes"].push_back(text); };
    if (plan_.stepping.steps) {
        if (const double share = result ? gross_error(problem_, plan_, *result) : 0; share > 0.05) {
            note(fmt::format(
                "The {0} steps are too long: they move a mean or a standard deviation by about {1:.2g} "
                "standard deviations. Raise {0}.steps.",
                stage, share));
        }
        if (const int needed = steps_to_follow(problem_.sde, problem_.data.law.mean(), 0.5);
            needed > 2 * search_.steps) {
            note(
                fmt::format("The {0} steps pass over the SDE's changes in time, which the step errors may "
                            "not show. Raise {0}.steps well above {1}.",
                            stage, needed));
        }
        return settled;
    }
    const StepOutcome outcome = search_.take(goal_, result);
    if (outcome == StepOutcome::go_on) return std::nullopt;
    if (outcome == StepOutcome::diverged)
        throw RunError(
            explain(problem_, plan_, search_.steps, *breakdown) +
            "\nEvery pilot with fewer steps failed too, so the SDE itself may blow up or leave its range");
    if (outcome == StepOutcome::out_of_reach) {
        throw RunError(
            fmt::format("{0}.tolerance = {1} would take over {2:.0e} steps. Loosen it, or choose a "
                        "{0}.method of second order, such as \"weak2\"",
                        stage, *goal_.tolerance, 1.0 * most_steps));
    }
    say(fmt::format("{}: a pilot of {} particles chose {} steps", stage, search_.size, search_.steps));
    if (outcome == StepOutcome::too_costly) {
        note(
            fmt::format("The error of the {0} steps is above the sampling error. Raise {0}.steps, or choose "
                        "a {0}.method of second order.",
                        stage));
    } else if (outcome == StepOutcome::unconfirmed && goal_.tolerance) {
        note(
            fmt::format("The pilot saw no error above {0}.tolerance, but its own noise is larger, as happens "
                        "when paths are chaotic. "
                        "The step errors include that noise; a larger {0}.pilot lowers it.",
                        stage));
    }
    return settled;
}

}  // namespace driftback
