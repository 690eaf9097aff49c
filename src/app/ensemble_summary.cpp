#include "app/ensemble_summary.hpp"

#include <algorithm>

#include "app/step_errors.hpp"
#include "dynamics/schemes.hpp"
#include "io/text.hpp"
#include "measure/moments.hpp"
#include "parallel/digest.hpp"

namespace driftback {
namespace {

void add_exits(const ExitSummary& exits, Json& summary) {
    summary["survivors"] = exits.survivors;
    summary["survival"] = json_of(exits.survival);
    summary["exit_time"] = json_of(exits.exit_time);
    summary["exit_time"]["not_left"] = exits.survivors;
    summary["exit_time"]["lower_bound"] = json_of(exits.time_inside);
    summary["escape_rate"] = json_of(exits.escape_rate);
    if (exits.rate_bound) summary["escape_rate"]["upper_bound"] = *exits.rate_bound;
}

}  // namespace

std::vector<std::string> add_moments(const Communicator& comm, const Problem& problem, Particles particles,
                                     Count count, Json& summary) {
    for (const char* key : {"mean", "mean_stderr", "covariance", "covariance_stderr"}) {
        summary[key] = withheld_json(count == 0 ? "no particle survives" : "one particle has no spread");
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
                    {"added_steps", end.dynamics.steps() - end.steps},
                    {"method", scheme_of(end.dynamics.method).name},
                    {"seconds", end.seconds}};
    if (end.dynamics.backward()) {
        summary["sampler"] = problem.reverse->sampler;
        summary["score_evaluations"] = drift_evaluations(end.dynamics);
        if (end.dynamics.chain) summary["method"] = problem.reverse->sampler;
    }
    const std::vector<std::string> heavy = add_moments(comm, problem, end.particles, count, summary);
    summary["observables"] = Json::object();
    for (std::size_t k = 0; k < end.observables.size(); ++k) {
        summary["observables"][plan.stepping.observables.names[k]] =
            count < 2 ? summary["mean_stderr"] : json_of(end.observables[k]);
    }
    if (end.exits) add_exits(summarise(*end.exits), summary);
    add_step_errors(problem, plan, errors, summary);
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
