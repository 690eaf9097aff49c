#include "app/audit.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>

#include "app/grid_arrays.hpp"
#include "app/score_in_use.hpp"
#include "core/interrupt.hpp"
#include "measure/lipschitz.hpp"
#include "metrics/gelbrich.hpp"
#include "metrics/kl.hpp"
#include "metrics/start_gap.hpp"
#include "metrics/wasserstein.hpp"
#include "model/time_structure.hpp"

namespace driftback {
namespace {

constexpr int audit_batches = 16;

using Truth = BoundSettings::Truth;

/// Times that keep the integrals from passing over a pulse in a typed formula. Where there are very many, the
/// usual times sample the pulses fairly.
std::set<double> turns_of(const Problem& problem) {
    Exprs typed = problem.score->error;
    if (problem.score->kind == ScoreKind::formula)
        std::ranges::copy(problem.score->formula, std::back_inserter(typed));
    if (!problem.sde.preset) std::ranges::copy(coefficients_of(problem.sde), std::back_inserter(typed));
    std::vector<double> turns = TimeStructure::of(typed, problem.sde.t_end, problem.data.law)
                                    .briefer_than(4 * problem.sde.t_end / problem.bound->times)
                                    .stops();
    std::erase_if(turns, [&](double t) {
        return t <= problem.reverse->timetable.t_min || t >= problem.first_reverse_time();
    });
    return std::ssize(turns) > std::max(64, problem.bound->times / 4) ? std::set<double>()
                                                                      : std::set(turns.begin(), turns.end());
}

}  // namespace

Audit::Audit(const Communicator& comm, const Problem& problem, const State& state,
             const std::vector<double>& marks, double forward_error)
    : comm_(comm), problem_(problem), settings_(*problem.bound), box_(0, problem.dimension()) {
    std::set<double> times(marks.begin(), marks.end());
    const double first = problem.first_reverse_time();
    for (const double share : even_times(0, 1, settings_.times))
        times.insert(std::lerp(problem.reverse->timetable.t_min, first, share * share * share));
    times.merge(turns_of(problem));
    comm.together([&] {
        noising_.emplace(problem.process(), problem.linear, std::vector(times.begin(), times.end()), 4,
                         settings_.samples);
    });
    if (settings_.truth == Truth::exact) truth_ = {score_call(problem.dimension()), *problem.exact_law()};
    if (settings_.truth == Truth::grid) {
        truth_ = load_grid_score(comm, problem, state);
        const Grid grid = load_box(comm, state);
        for (const GridAxis& axis : grid.axes) box_.values.push_back(axis.lower.at);
        for (const GridAxis& axis : grid.axes) box_.values.push_back(axis.upper.at);
    }
    start_distance_ = start_distance() + forward_error;
}

bool Audit::affine_score() const {
    const ScoreSettings& score = *problem_.score;
    return is_affine(score.formula, score.kind == ScoreKind::exact && problem_.data.law.modes() == 1) &&
           is_affine(score.error, false);
}

Mixture Audit::law_at(double t) const {
    if (t == 0) return problem_.data.law;
    if (problem_.exact_law()) return problem_.exact_law()->at(t);
    Mixture law = centred_gaussian(problem_.dimension(), 0);
    comm_.together([&] { law.means = sample_paths(problem_.process(), 5, reference_paths, {t})[0]; });
    law.weights.assign(reference_paths, 1.0 / reference_paths);
    return law;
}

double Audit::start_distance() const {
    if (problem_.reverse->start != ReverseSettings::Start::prior) return 0;
    const Mixture end = law_at(problem_.first_reverse_time());
    const double proved = coupled_w2(end, *problem_.prior);
    if (problem_.exact_law()) return proved;
    State sample;
    store_whole(comm_, sample, "end", end.means);
    const std::unique_ptr<Reference> prior = law_reference(*problem_.prior, problem_.seed);
    const Comparison comparison{comm_, sample.at("end"), *prior, Units::identity(problem_.dimension()),
                                problem_.seed};
    const Estimate sampled = sampled_wasserstein(comparison, Cost::squared_distance,
                                                 default_points(reference_paths, problem_.dimension(), 8))
                                 .estimate;
    return sampled.exists() ? std::min(proved, sampled.value) : proved;
}

std::optional<double> Audit::start_divergence() const {
    if (problem_.reverse->start != ReverseSettings::Start::prior)
        return start_distance_ == 0 ? std::optional(0.0) : std::nullopt;
    return problem_.exact_law() ? convex_kl(law_at(problem_.first_reverse_time()), *problem_.prior)
                                : std::nullopt;
}

BoundTerms Audit::terms(const ScoreInUse& score) const {
    const int d = problem_.dimension();
    const Count n = settings_.samples;
    const std::vector<double>& times = noising_->times();
    BoundTerms terms{
        times,          Points(std::ssize(times), audit_batches), times, times, problem_.reverse->eta,
        start_distance_};
    comm_.together([&] {
        const Exprs drift = ito_drift(problem_.sde);
        LipschitzSearch l_f({drift, {}}, LipschitzSearch::Kind::two_sided, is_affine(drift, false), box_,
                            problem_.seed);
        LipschitzSearch l_s(score, LipschitzSearch::Kind::one_sided, affine_score(), Points(0, d),
                            problem_.seed);
        Probe subject(d, score);
        std::optional<Probe> ideal;
        if (truth_) ideal.emplace(d, *truth_);
        DrawsAhead data(problem_.data.law, {problem_.seed, Purpose::assessment_data});
        DrawsAhead normals(centred_gaussian(d), {problem_.seed, Purpose::assessment_noise});
        NoisedPair pair(d);
        Points x(n, d);
        Points target(n, d);
        const double noised = truth_ && noising_->from_paths() ? 0 : 1;  // paths are samples of p_t already
        for (int k = static_cast<int>(times.size()) - 1; k >= 0; --k) {
            check_stop();
            const IdRange ids{(std::ssize(times) - k) * n, n};
            data.fetch(ids);
            normals.fetch(ids);
            for (Count i = 0; i < n; ++i) {
                noising_->noise(k, data[ids.first + i], i, normals[ids.first + i], pair);
                for (int c = 0; c < d; ++c) {
                    x[i][c] = pair.mean[c] + noised * pair.offset[c];
                    target[i][c] = -pair.pull[c];
                }
            }
            if (ideal) target = (*ideal)(x, times[k]);
            const Points s = subject(x, times[k]);
            for (Count i = 0; i < n; ++i)
                terms.b[k][i % audit_batches] +=
                    squared_distance(s[i], target[i], d) * audit_batches / static_cast<double>(n);
            terms.l_f[k] = l_f(x, times[k]);
            terms.l_s[k] = l_s(x, times[k]);
        }
    });
    return terms;
}

MeasuredDistance Audit::distance(const Field& position, double t, Count points) const {
    const Mixture law = law_at(t);
    const int d = problem_.dimension();
    // Paths stand for p_t only in samples that are much smaller than they are.
    const bool pooled = t > 0 && !problem_.exact_law();
    const std::unique_ptr<Reference> reference = law_reference(law, problem_.seed);
    const Comparison comparison{
        comm_, position, *reference, Units::identity(d), problem_.seed, settings_.repeats, [&](double) {
            comm_.together(check_stop);
        }};
    MeasuredDistance measured{
        sampled_wasserstein(comparison, Cost::squared_distance,
                            pooled ? std::min(points, reference_paths / 16) : points),
        pooled ? Distance::withheld("the moments of p_t are not known") : gelbrich_bound(comparison)};
    const bool gaussian_start =
        problem_.reverse->start != ReverseSettings::Start::prior || problem_.prior->modes() == 1;
    measured.gaussian = problem_.exact_law() && law.modes() == 1 && affine_score() && gaussian_start;
    const Moments q = ensemble_moments(comm_, position);
    const std::vector<double> variance = law.variance();
    double square = squared_distance(law.mean().data(), q.mean.data(), d);
    for (int c = 0; c < d; ++c) square += variance[c] + q.covariance[c][c];
    measured.trivial = std::sqrt(square);
    return measured;
}

Estimate Audit::divergence(const Field& position) const {
    const double t = problem_.reverse->timetable.t_min;
    if (t > 0 && !problem_.exact_law()) return Estimate::withheld("the density at t_min is not known");
    const Mixture law = law_at(t);
    return kl_divergences({comm_, position, *law_reference(law, problem_.seed),
                           Units::identity(problem_.dimension()), problem_.seed, settings_.repeats,
                           [&](double) { comm_.together(check_stop); }})
        .pq;
}

Json Audit::basis() const {
    const std::string searched = "estimate from below";
    const bool linear = is_affine(ito_drift(problem_.sde), false);
    const bool from_prior = problem_.reverse->start == ReverseSettings::Start::prior;
    const bool sampled = from_prior && !problem_.exact_law();
    const bool exact = !from_prior || (problem_.data.law.modes() == 1 && problem_.prior->modes() == 1);
    const bool stepped = !from_prior && start_distance_ > 0;
    const char* start_kind =
        sampled ? "sampled, with its floor" : (exact ? "closed form" : "proved upper bound");
    return {{"truth",
             settings_.truth == Truth::exact ? "exact" : (settings_.truth == Truth::grid ? "grid" : "none")},
            {"l_f", linear ? "closed form" : searched + (box_.size() > 0 ? ", over the grid's box" : "")},
            {"l_s", affine_score() ? "closed form" : searched},
            {"start_distance", start_distance_},
            {"start_distance_kind", stepped ? "the forward stage's error of time stepping" : start_kind},
            {"proved", linear && affine_score() && !sampled && !stepped && settings_.truth != Truth::grid &&
                           !noising_->from_paths()}};
}

}  // namespace driftback
