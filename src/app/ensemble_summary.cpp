#include "app/ensemble_summary.hpp"

#include <algorithm>

#include "dynamics/schemes.hpp"
#include "io/text.hpp"
#include "measure/moments.hpp"
#include "parallel/digest.hpp"

namespace driftback {
namespace {

Json withheld(const std::string& reason) {
    return json_of(Estimate::withheld(reason));
}

Estimate with_step_error(Estimate estimate, const Json& errors, const char* group, std::size_t index,
                         double scale = 1) {
    if (errors.contains(group) && errors[group][index].is_number())
        estimate.step_error = scale * errors[group][index].get<double>();
    return estimate;
}

Json step_error(const Json& errors, const char* group) {
    if (!errors.contains(group)) return withheld(errors["reason"]);
    const Json& entry = errors[group];
    const bool known = entry.is_number() || (entry.is_array() && std::ranges::count(entry, Json()) == 0);
    return known ? entry : withheld("too few of the pilot's particles survive, or they overflow");
}

void add_exits(const ExitSummary& exits, const Json& errors, Json& summary) {
    summary["survivors"] = exits.survivors;
    summary["survival"] = json_of(with_step_error(exits.survival, errors, "exits", 0));
    summary["exit_time"] = json_of(with_step_error(exits.exit_time, errors, "exits", 1));
    summary["exit_time"]["not_left"] = exits.survivors;
    summary["exit_time"]["lower_bound"] = json_of(with_step_error(exits.time_inside, errors, "exits", 1));
    summary["escape_rate"] =
        json_of(with_step_error(exits.escape_rate, errors, "exits", 2, exits.escape_rate.value));
    if (exits.rate_bound) summary["escape_rate"]["upper_bound"] = *exits.rate_bound;
}

}  // namespace

std::vector<std::string> add_moments(const Communicator& comm, const Problem& problem, Particles particles,
                                     Count count, Json& summary) {
    for (const char* key : {"mean", "mean_stderr", "covariance", "covariance_stderr"}) {
        summary[key] = withheld(count == 0 ? "no particle survives" : "one particle has no spread");
    }
    std::vector<std::string> heavy;
    if (count == 0) return heavy;
    Moments moments = ensemble_moments(comm, *particles.position, particles.exit_step).in(problem.data.units);
    summary["mean"] = json_of(moments.mean);
    summary["covariance"] = json_of(moments.covariance);
    if (count == 1) return heavy;
    for (int c = 0; c < problem.dimension() && count >= 1000; ++c) {
        if (moments.covariance_error[c][c] > 0.4 * moments.covariance[c][c])
            heavy.push_back(problem.data.names[c]);
    }
    for (double& error : moments.covariance_error.values) error = to_three_digits(error);
    summary["mean_stderr"] = json_of(moments.mean_error);
    summary["covariance_stderr"] = json_of(moments.covariance_error);
    return heavy;
}

Json summary_of(const Communicator& comm, const Problem& problem, const EnsemblePlan& plan,
                const EnsembleEnd& end) {
    const Json& errors = end.step_errors;
    const Count count = end.exits ? end.exits->inside().back() : problem.particles;
    Json summary = {{"particles", problem.particles},
                    {"steps", end.steps},
                    {"method", scheme_of(plan.stepping.method).name},
                    {"seconds", end.seconds}};
    if (plan.dynamics.backward()) {
        summary["sampler"] = problem.reverse->sampler;
        summary["score_evaluations"] = drift_evaluations(plan.with_steps(end.steps));
        if (plan.dynamics.chain) summary["method"] = problem.reverse->sampler;
    }
    const std::vector<std::string> heavy = add_moments(comm, problem, end.particles, count, summary);
    summary["mean_step_error"] = step_error(errors, "mean");
    summary["std_step_error"] = step_error(errors, "std");
    summary["path_step_error"] = step_error(errors, "path");
    if (problem.standardised())
        summary["standardized_path_step_error"] = step_error(errors, "standardised_path");
    summary["pilot_particles"] = errors.value("particles", 0);
    summary["observables"] = Json::object();
    for (std::size_t k = 0; k < end.observables.size(); ++k) {
        summary["observables"][plan.stepping.observables.names[k]] =
            count < 2 ? summary["mean_stderr"]
                      : json_of(with_step_error(end.observables[k], errors, "observables", k));
    }
    if (end.exits) add_exits(summarise(*end.exits), errors, summary);
    summary["digest"] = digest_of(comm, *end.particles.position);
    summary["notes"] = plan.notes;
    if (!heavy.empty()) {
        summary["notes"].push_back("A handful of particles make up most of the variance of " + listed(heavy) +
                                   ". With tails so heavy, means and their error bars can be far too small; "
                                   "observe a logarithm or a probability instead.");
    }
    for (const Json& note : errors.value("notes", Json::array())) summary["notes"].push_back(note);
    return summary;
}

}  // namespace driftback
