#include "app/step_errors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "app/layout.hpp"

namespace driftback {
namespace {

std::string advice_for(const EnsemblePlan& plan) {
    return plan.stepping.steps ? fmt::format("Raise {}.steps", plan.name)
                               : fmt::format("Set a higher {0}.steps, or {0}.tolerance", plan.name);
}

/// Attaches one stage's errors to its figures.
class Annotator {
public:
    Annotator(const Problem& problem, const EnsemblePlan& plan, const Json& errors, Json& summary)
        : problem_(problem), plan_(plan), errors_(errors), summary_(summary) {}

    Json listed_errors(const char* group) const {
        if (!errors_.contains(group)) return withheld_json(errors_["reason"]);
        const Json& entry = errors_[group];
        const bool known = entry.is_number() || (entry.is_array() && !std::ranges::contains(entry, Json()));
        return known ? entry : withheld_json("too few of the pilot's particles survive, or they overflow");
    }

    void moments() {
        std::optional<std::string> mean_fault;
        std::optional<std::string> spread_fault;
        for (int c = 0; c < problem_.dimension(); ++c) {
            const std::string& name = problem_.data.names[c];
            if (!mean_fault) mean_fault = fault("mean", c, "the mean of " + name);
            if (!spread_fault) spread_fault = fault("std", c, "the standard deviation of " + name);
            if (!summary_["mean_stderr"].is_array() || !summary_["covariance_stderr"].is_array()) continue;
            const double deviation = std::sqrt(summary_["covariance"][c][c].get<double>());
            const double error =
                deviation > 0 ? summary_["covariance_stderr"][c][c].get<double>() / (2 * deviation) : 0;
            weigh("mean", c, "the mean of " + name, summary_["mean"][c], summary_["mean_stderr"][c]);
            weigh("std", c, "the standard deviation of " + name, deviation, error);
        }
        for (const auto& [key, why] : {std::pair{"mean", mean_fault}, {"covariance", spread_fault}}) {
            if (why && !is_withheld(summary_[key]))
                summary_[key] = summary_[std::string(key) + "_stderr"] = withheld_json(*why);
        }
    }

    /// `scale` turns the pilot's error into that of the estimate.
    void estimate(Json& entry, const char* group, int index, const std::string& label, double scale = 1) {
        if (is_withheld(entry)) return;
        if (const std::optional<std::string> why = fault(group, index, label)) {
            entry.erase("stderr");
            return entry.update(withheld_json(*why));
        }
        if (const std::optional<double> size = error_of(group, index)) entry["step_error"] = scale * *size;
        // A share of 0 or 1 has a step error only for the events that the pilot may have missed.
        if (scale == 1 && entry["value"] != 0 && entry["value"] != 1)
            weigh(group, index, label, entry["value"], entry["stderr"]);
    }

    const std::string& finding() const { return finding_; }

private:
    std::optional<double> error_of(const char* group, int index) const {
        if (!errors_.contains(group) || !errors_[group][index].is_number()) return std::nullopt;
        return errors_[group][index].get<double>();
    }

    std::optional<std::string> fault(const char* group, int index, const std::string& label) const {
        if (errors_.contains("withheld")) return errors_["withheld"].get<std::string>();
        if (!errors_.contains("unsettled") ||
            !std::ranges::contains(errors_["unsettled"], Json{group, index}))
            return std::nullopt;
        return fmt::format(
            "{} has not begun to converge as the steps are halved, and may be off by {:.2g} or more. {}",
            label, error_of(group, index).value_or(0), advice_for(plan_));
    }

    void weigh(const char* group, int index, const std::string& label, double value, double sampling) {
        const double size = error_of(group, index).value_or(0);
        const double ratio = size / std::max(3 * sampling, 2e-3 * std::abs(value));
        if (!(ratio > worst_) || size == 0 || fault(group, index, label)) return;
        worst_ = ratio;
        if (errors_.contains("rounded") && std::ranges::contains(errors_["rounded"], Json{group, index})) {
            finding_ = fmt::format("The precision limits the result: {} is {}. Set precision = \"float64\".",
                                   label, with_error(value, size));
            return;
        }
        finding_ = fmt::format(
            "The {} steps limit the result: {} is {}, where sampling alone would leave ± {:.2g}. {}.",
            plan_.name, label, with_error(value, size), sampling, advice_for(plan_));
    }

    const Problem& problem_;
    const EnsemblePlan& plan_;
    const Json& errors_;
    Json& summary_;
    double worst_ = 1;
    std::string finding_;
};

/// The largest error of a mean or a standard deviation, as a share of that component's spread.
double gross_error(const Problem& problem, const EnsemblePlan& plan, const StepChoice& choice,
                   const PilotLevel& level) {
    const std::vector<double> data = problem.data.law.variance();
    const int d = problem.dimension();
    double worst = 0;
    for (int c = 0; c < d; ++c) {
        if (plan.family.dynamics.backward() && data[c] == 0)
            continue;  // a point's spread cannot be missed by a share
        const double spread = std::max(level.value[d + c], 1e-2 * std::abs(level.value[c]));
        if (spread > 0)
            worst = std::fmax(worst, std::fmax(choice.errors[c].size, choice.errors[d + c].size) / spread);
    }
    return worst;
}

/// Particles with less spread than the spacing of float32 all round the same way.
void add_rounding(const Units& units, const Json& summary, Json& errors) {
    if (!errors.contains("mean") || !summary["mean"].is_array() || !summary["covariance"].is_array()) return;
    for (std::size_t c = 0; c < units.shift.size(); ++c) {
        const double spacing = 0x1p-24 * std::abs(summary["mean"][c].get<double>() - units.shift[c]);
        const double spread = std::sqrt(summary["covariance"][c][c].get<double>());
        for (const char* group : {"mean", "std"}) {
            Json& error = errors[group][c];
            if (!error.is_number() || !(spacing > spread / 100)) continue;
            const double stepping = error;
            const double rounding = spacing * spacing / std::max(spacing, spread);
            error = to_three_digits(std::hypot(stepping, rounding));
            if (rounding > stepping) errors["rounded"].push_back(Json{group, c});
        }
    }
}

std::optional<std::string> unfollowed(const Problem& problem, const EnsemblePlan& plan,
                                      const StepChoice& choice, const Barrier& barrier) {
    if (!plan.stepping.time_structure.complete)
        return fmt::format("the SDE has over {} jumps and kinks in time, so the steps pass over some",
                           TimeStructure::most_breaks);
    if (!plan.follows_time)
        return fmt::format(
            "the steps pass over the SDE's changes in time. Leave {0}.steps out, or raise it well above {1}",
            plan.name, plan.stepping.time_structure.features.size());
    if (choice.outcome != StepChoice::Outcome::barrier) return std::nullopt;
    return fmt::format(
        "the steps pass over a thin feature of the drift near {} = {:.4g}. It takes {}.steps of about {:.0e} "
        "to feel it",
        problem.variables[barrier.component], barrier.at, plan.name, barrier.steps);
}

}  // namespace

Json step_errors_of(const Problem& problem, const EnsemblePlan& plan, const StepChoice& choice,
                    const PilotCursor& pilot) {
    Count particles = 0;
    for (const PilotLevel& level : pilot.levels) particles = std::max(particles, level.particles);
    Json errors = {
        {"particles", particles}, {"particle_steps", pilot.particle_steps}, {"notes", Json::array()}};
    if (const std::optional<std::string> why = unfollowed(problem, plan, choice, pilot.barrier)) {
        errors["reason"] = errors["withheld"] = *why;
        return errors;
    }
    if (choice.errors.empty()) {
        errors["reason"] = "the pilot's particles did not stay finite";
        return errors;
    }
    const Quantities places(plan.family.dynamics);
    const double omitted = plan.family.time_structure.omitted_share(choice.steps);
    const std::vector<double> start = problem.data.law.mean();
    const auto shown = [&](int q) {
        double size = choice.errors[q].size;
        if (omitted > 0 && q < places.with_goal()) {
            const PilotLevel& level = pilot.levels.back();
            size =
                std::hypot(size, omitted * (std::abs(level.value[q] - (q < places.dimension ? start[q] : 0)) +
                                            level.spread[q]));
        }
        return std::isfinite(size) ? Json(to_three_digits(size)) : Json();
    };
    const auto add = [&](const char* group, int first, int end) {
        errors[group] = Json::array();
        for (int q = first; q < end; ++q) {
            errors[group].push_back(shown(q));
            if (!choice.errors[q].converging) errors["unsettled"].push_back(Json{group, q - first});
        }
    };
    add("mean", Quantities::mean(0), places.deviation(0));
    add("std", places.deviation(0), places.observable(0));
    add("observables", places.observable(0), places.survival());
    add("exits", places.survival(), places.path());
    errors["path"] = shown(places.path());
    errors["standardised_path"] = shown(places.path() + 1);
    if (const double share =
            pilot.levels.empty() ? 0 : gross_error(problem, plan, choice, pilot.levels.back());
        plan.stepping.steps && share > 0.05) {
        errors["notes"].push_back(
            fmt::format("The {0} steps are too long: they move a mean or a standard deviation by about "
                        "{1:.2g} standard deviations. Raise {0}.steps.",
                        plan.name, share));
    }
    if (choice.outcome == StepChoice::Outcome::too_costly) {
        errors["notes"].push_back(
            fmt::format("The pilot stopped at {} {} steps, whose error is above the sampling error. {}.",
                        choice.steps, plan.name, advice_for(plan)));
    }
    return errors;
}

void add_step_errors(const Problem& problem, const EnsemblePlan& plan, Json errors, Json& summary) {
    if (problem.precision == Scalar::float32) add_rounding(problem.data.units, summary, errors);
    Annotator annotator(problem, plan, errors, summary);
    summary["mean_step_error"] = annotator.listed_errors("mean");
    summary["std_step_error"] = annotator.listed_errors("std");
    summary["path_step_error"] = annotator.listed_errors("path");
    if (problem.standardised())
        summary["standardized_path_step_error"] = annotator.listed_errors("standardised_path");
    summary["pilot_particles"] = errors.value("particles", 0);
    summary["pilot_particle_steps"] = errors.value("particle_steps", 0.0);
    annotator.moments();
    for (int k = 0; const std::string& name : plan.stepping.observables.names)
        annotator.estimate(summary["observables"][name], "observables", k++, name);
    if (summary.contains("survival")) {
        Json& rate = summary["escape_rate"];
        annotator.estimate(summary["survival"], "exits", 0, "the survival");
        annotator.estimate(summary["exit_time"]["lower_bound"], "exits", 1, "the time inside");
        annotator.estimate(summary["exit_time"], "exits", 1, "the mean exit time");
        if (!is_withheld(rate)) annotator.estimate(rate, "exits", 2, "the escape rate", rate["value"]);
    }
    if (!annotator.finding().empty()) summary["step_finding"] = annotator.finding();
}

}  // namespace driftback
