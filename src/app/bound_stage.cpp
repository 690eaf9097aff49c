#include "app/bound_stage.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "app/audit.hpp"
#include "app/ensemble_plan.hpp"
#include "app/grid_arrays.hpp"
#include "app/recorder.hpp"

namespace driftback {
namespace {

// The arrays that hold the series while the stage lasts, and their columns after the first.
const char* const bound_curves = "bound_curves";
const char* const bound_measured = "bound_measured";
const std::vector<std::string> curve_names = {"b",     "b_stderr",      "l_f",      "l_s",
                                              "log_i", "log_integrand", "log_bound"};
const std::vector<std::string> measured_names = {"w2", "w2_stderr", "w2_floor", "gelbrich",
                                                 "snapshot_log_bound"};

Json number_or_reason(double value) {
    return std::isfinite(value) ? Json(value)
                                : json_of(Estimate::withheld("it is not finite in double precision"));
}

/// By more than three standard errors.
bool exceeds(const Json& measured, const Json& bound) {
    if (is_withheld(measured) || is_withheld(bound)) return false;
    return measured["value"].get<double>() - bound["value"].get<double>() >
           3 * std::hypot(measured["stderr"].get<double>(), bound["stderr"].get<double>());
}

/// The main run comes first, and then each audit along training.
class BoundStage final : public Stage {
public:
    BoundStage(const Communicator& comm, const Problem& problem, const Json& finished)
        : comm_(comm),
          problem_(problem),
          settings_(*problem.bound),
          finished_(finished),
          plan_(reverse_plan(problem)),
          audits_(problem.train ? problem.train->audit_steps : std::vector<Count>()) {}

    std::string name() const override { return "bound"; }
    std::vector<std::string> leaves() const override { return {generated_position}; }
    bool uses(const std::string& array) const override {
        return array.starts_with(sample_prefix("reverse")) || Stage::uses(array);
    }

    std::vector<std::string> needs() const override {
        std::vector<std::string> arrays = plan_.needs;
        arrays.emplace_back(generated_position);
        if (problem_.uses_grid_score()) arrays.insert(arrays.end(), {grid_box, grid_score, grid_score_times});
        std::ranges::transform(audits_, std::back_inserter(arrays), weights_after);
        return arrays;
    }

    std::vector<std::string> notes() const override {
        if (!applies())
            return {"The theorem does not apply, so there is no bound: " + settings_.why_not + "."};
        std::vector<std::string> notes;
        if (settings_.truth == BoundSettings::Truth::none)
            notes.emplace_back(
                "With no true score the denoising loss stands for the score's error, which makes every bound "
                "looser.");
        if (t_min() > 0)
            notes.push_back(
                fmt::format("The audit is of p_t and q_t at t = {:g}, where the run ends.", t_min()));
        if (problem_.standardised())
            notes.emplace_back(
                "The audit is in the SDE's units, the standard deviations of the table's columns, not in the "
                "table's own.");
        return notes;
    }

    void begin(State&) override {}

    void resume(const State&, const Json& cursor) override {
        next_ = cursor.at("next");
        seconds_ = cursor.at("seconds");
        results_ = cursor.at("results");
    }

    Json cursor() const override { return {{"next", next_}, {"seconds", seconds_}, {"results", results_}}; }
    bool done() const override { return !applies() || next_ > audits_.size(); }
    AnySnapshot snapshot(State&) const override { return {}; }

    void advance(State& state, double, Progress& progress) override {
        const Stopwatch watch;
        progress.report(static_cast<double>(next_), static_cast<double>(audits_.size() + 1));
        if (!audit_) {
            std::vector<double> marks;
            for (const auto& [t, array] : samples(state)) marks.push_back(t);
            audit_.emplace(comm_, problem_, state, marks, std::isnan(forward_error()) ? 0 : forward_error());
        }
        if (next_ == 0) {
            audit_run(state);
        } else {
            const Json entry = audit_training(state, audits_[next_ - 1]);
            results_["training"].push_back(entry);
        }
        ++next_;
        seconds_ += comm_.reduced(watch.seconds(), MPI_MAX);
    }

    StageResult finish(State& state) override {
        StageResult result{results_};
        result.summary["seconds"] = seconds_;
        if (!applies()) {
            result.summary["notes"] = notes();
            const Json none = json_of(Estimate::withheld("the theorem does not apply: " + settings_.why_not));
            for (const char* key :
                 {"theorem", "corollary", "kl", "w2", "kl_measured", "score_loss", "log_i", "offset"})
                result.summary[key] = none;
            result.summary["verdict"] = "unresolved";
            return result;
        }
        result.series.emplace();
        for (const auto& [array, axis, names] : {std::tuple{bound_curves, "time", &curve_names},
                                                 {bound_measured, "snapshot_time", &measured_names}}) {
            const Points rows = load_whole(comm_, state, array);
            result.series->dimensions.push_back({axis, rows.columns(0, 1)});
            for (int k = 0; k < std::ssize(*names); ++k)
                result.series->variables.push_back({(*names)[k], {axis}, rows.columns(k + 1, 1)});
        }
        return result;
    }

private:
    bool applies() const { return settings_.why_not.empty(); }
    double t_min() const { return problem_.reverse->timetable.t_min; }
    int steps() const { return finished_.at("reverse").at("steps"); }

    /// The arrays of the reverse run's particles by their time, the last of which is the whole ensemble.
    std::map<double, std::string> samples(const State& state) const {
        std::map<double, std::string> found = {{t_min(), generated_position}};
        const std::vector<double> times = plan_.family.nominal_times(steps());
        for (const int step : spaced_steps(steps(), std::min(plan_.samples, steps() + 1))) {
            if (const std::string array = sample_prefix("reverse") + std::to_string(step);
                state.contains(array))
                found.emplace(times[step], array);
        }
        return found;
    }

    /// The pilot's runs are a coupling, so the distance between them bounds that between their laws. The
    /// error of paths falls at least in proportion to the step here, so the rest of the way to exact steps is
    /// as far again.
    double step_error(const char* stage) const {
        const Json& apart = finished_.at(stage).at(problem_.standardised() ? "standardized_path_step_error"
                                                                           : "path_step_error");
        return apart.is_number() ? 2 * apart.get<double>() : NAN;
    }

    /// How far from p_T the forward stage's steps leave the particles that the reverse run takes over.
    double forward_error() const {
        return problem_.reverse->start == ReverseSettings::Start::forward ? step_error("forward") : 0;
    }

    Json findings(const Bounds& bounds, MeasuredDistance measured) const {
        measured.step_error = std::isnan(forward_error()) ? NAN : step_error("reverse");
        if (!std::isnan(measured.step_error)) measured.w2.estimate.step_error = measured.step_error;
        return {{"verdict", verdict_on(bounds.theorem, measured)},
                {"theorem", json_of(bounds.theorem.estimate())},
                {"corollary", json_of(bounds.corollary.estimate())},
                {"score_loss", json_of(bounds.score_loss.estimate())},
                {"w2", json_of(measured.w2)},
                {"gelbrich", json_of(measured.gelbrich)},
                {"trivial", number_or_reason(measured.trivial)},
                {"log_i", number_or_reason(bounds.log_i.back())},
                {"log_i_step_error", number_or_reason(bounds.log_i_step_error)},
                {"log_theorem", number_or_reason(bounds.theorem.log)},
                {"offset", number_or_reason(std::exp(bounds.log_offset))}};
    }

    Estimate kl_bound(const Bounds& bounds) const {
        if (problem_.reverse->eta != 1) return Estimate::withheld("it is for eta = 1 alone");
        const std::optional<double> start = audit_->start_divergence();
        if (!start || std::isnan(forward_error()))
            return Estimate::withheld("no bound on KL(p_T|q_T) is known");
        Estimate bound = bounds.score_loss.estimate();
        bound.value += *start;
        return bound;
    }

    Json measured_kl(const Field& position) const {
        const Json known = finished_.value("measure", Json::object()).value("kl_pq", Json());
        return known.is_null() || t_min() > 0 || problem_.data.held_out
                   ? json_of(audit_->divergence(position))
                   : known;
    }

    void audit_run(State& state) {
        const BoundTerms terms = audit_->terms(load_score(comm_, problem_, state, true));
        const Bounds bounds = bounds_of(problem_.sde, terms);
        Points curves(0, 1 + static_cast<int>(curve_names.size()));
        for (Count k = 0; k < terms.b.size(); ++k) {
            const Estimate b = mean_of({terms.b[k], terms.b[k + 1]});
            curves.append(std::array{terms.times[k], b.value, b.error, terms.l_f[k], terms.l_s[k],
                                     bounds.log_i[k], bounds.log_integrand[k], bounds.log_bound[k]}
                              .data());
        }
        Points distances(0, 1 + static_cast<int>(measured_names.size()));
        for (const auto& [t, array] : samples(state)) {
            const MeasuredDistance measured = audit_->distance(
                state.at(array), t,
                t == t_min() ? settings_.points : std::min<Count>(settings_.points, 1 << 16));
            if (t == t_min()) results_ = findings(bounds, measured);
            const auto known = [](const Distance& distance, double value) {
                return distance.estimate.exists() ? value : NAN;
            };
            const Distance& w2 = measured.w2;
            distances.append(std::array{
                t, known(w2, w2.estimate.value), known(w2, w2.estimate.error), known(w2, w2.floor.value),
                known(measured.gelbrich, measured.gelbrich.estimate.value),
                bounds.log_bound[std::ranges::find(terms.times, t) - terms.times.begin()]}
                                 .data());
        }
        results_["kl"] = json_of(kl_bound(bounds));
        results_["kl_measured"] = measured_kl(state.at(generated_position));
        results_["standardized"] = problem_.standardised();
        results_.update(audit_->basis());
        results_["notes"] = notes();
        if (!bounds.theorem.converged() && results_["verdict"] != "vacuous")
            results_["notes"].push_back("The bound's integrals have not converged. Raise bound.times.");
        if (exceeds(results_["kl_measured"], results_["kl"]))
            results_["notes"].push_back(
                "The measured KL is above its bound. It includes the error of time stepping, which the bound "
                "does not cover, so try more reverse.steps.");
        store_whole(comm_, state, bound_curves, curves);
        store_whole(comm_, state, bound_measured, distances);
    }

    Json audit_training(const State& state, Count step) {
        plan_.complete(plan_, comm_, state);
        plan_.family.dynamics =
            reverse_dynamics(problem_, load_score(comm_, problem_, state, false, weights_after(step)));
        const Dynamics dynamics = plan_.family.with_steps(steps()).dynamics;
        const IdRange ids = comm_.owned(problem_.particles);
        State own;
        comm_.together([&] {
            const auto& [law, stream] = std::get<EnsemblePlan::Draw>(plan_.start);
            draw(law, stream, ids,
                 own.try_emplace("audited", "audited", problem_.precision, problem_.particles,
                                 problem_.dimension(), ids)
                     .first->second);
            Integrator integrator(dynamics, problem_.precision);
            const Particles particles = Particles::in(own, "audited", dynamics);
            integrator.start(particles, ids);
            integrator.run_through(particles, ids, 0, dynamics.steps(),
                                   fmt::format("bound: with the network of step {}, a particle", step));
        });
        Json entry = {{"step", step}};
        const BoundTerms terms = audit_->terms(load_score(comm_, problem_, state, true, weights_after(step)));
        entry.update(findings(bounds_of(problem_.sde, terms),
                              audit_->distance(own.at("audited"), t_min(), settings_.points)));
        return entry;
    }

    const Communicator& comm_;
    const Problem& problem_;
    const BoundSettings& settings_;
    const Json& finished_;
    EnsemblePlan plan_;
    std::vector<Count> audits_;
    std::optional<Audit> audit_;
    std::size_t next_ = 0;
    double seconds_ = 0;
    Json results_ = Json::object();
};

}  // namespace

std::unique_ptr<Stage> make_bound_stage(const Communicator& comm, const Problem& problem,
                                        const Json& finished) {
    return std::make_unique<BoundStage>(comm, problem, finished);
}

}  // namespace driftback
