#include "learn/assessment.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "dynamics/probe.hpp"
#include "formula/tape.hpp"
#include "measure/algebra.hpp"
#include "metrics/reference.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

constexpr int assessed_times = 48;
constexpr int assessed_batches = 16;

/// ½ eᵀ a e, for the vector e in the variables after the state's.
Expr half_energy(const Sde& sde) {
    const Exprs error = variables(sde.dimension(), sde.dimension());
    const Exprs pulled = covariance_times(sde, error);
    Expr sum;
    for (int c = 0; c < sde.dimension(); ++c) sum += 0.5 * error[c] * pulled[c];
    return sum;
}

Count pairs_for(const ScoreNetwork& network, double other_cost) {
    const double cost = static_cast<double>(network.mlp.size()) + other_cost;
    return assessed_batches * std::clamp<Count>(static_cast<Count>(2e7 / cost), 2, 32);
}

Mixture fitted_gaussian(const Mixture& law) {
    const Moments moments = moments_of(law);
    Spectrum spectrum = spectrum_of(moments.covariance);
    Mixture gaussian = centred_gaussian(law.dimension());
    gaussian.means.values = moments.mean;
    std::ranges::transform(spectrum.values, gaussian.variances.values.begin(),
                           [](double v) { return std::max(v, 0.0); });
    gaussian.axes = std::move(spectrum.axes);
    return gaussian;
}

}  // namespace

Assessor::Assessor(const Process& process, const std::optional<LinearSde>& linear,
                   std::optional<ExactLaw> exact, const ScoreNetwork& like) {
    prepare(process, linear, nullptr, like.t_min, pairs_for(like, exact ? exact->cost() : 0));
    if (!exact || from_paths_) return;
    const int d = process.sde.dimension();
    half_energy_ = {half_energy(process.sde)};
    Probe ideal(d, ScoreInUse{score_call(d), *exact});
    for (int k = 0; k < assessed_times; ++k) samples_[k].true_score = ideal(samples_[k].x, blank_.times[k]);
}

Assessor::Assessor(const Process& process, const std::optional<LinearSde>& linear, const Mixture& rows,
                   const ScoreNetwork& like, Count pairs) {
    prepare(process, linear, &rows, like.t_min, std::min(pairs, pairs_for(like, 0)));
}

double Assessor::weight_of_time(int k) const {
    return (2 * k + 1.0) / static_cast<double>(samples_.size() * samples_.size());
}

void Assessor::prepare(const Process& process, const std::optional<LinearSde>& linear, const Mixture* rows,
                       double t_min, Count pairs) {
    const int d = process.sde.dimension();
    span_ = process.sde.t_end - std::max(t_min, process.sde.t_end / 1000);
    for (int k = 0; k < assessed_times; ++k)
        blank_.times.push_back(process.sde.t_end - span_ * (1 - std::pow((k + 0.5) / assessed_times, 2)));
    const Mixture& law = rows != nullptr ? *rows : process.start;
    const Noising noising(
        {law, process.sde, process.domain, process.seed, process.method, process.least_steps}, linear,
        blank_.times, 1, pairs);
    from_paths_ = noising.from_paths();
    blank_.nothing = from_paths_ ? 0 : 1;
    // Rows take turns, and each stays in one batch, so that the batches' spread holds the rows' own error.
    const bool in_turn = rows != nullptr && !from_paths_ && law.modes() > 1;
    batches_ = static_cast<int>(in_turn ? std::min<Count>(assessed_batches, law.modes()) : assessed_batches);
    const std::vector<Count> order =
        random_choice({process.seed, Purpose::assessment_data}, 0, law.modes(), in_turn ? law.modes() : 0);
    Mixture blur = law.mode(0);
    blur.means = Points(1, d);
    NoisedPair pair(d);
    for (int k = 0; k < assessed_times; ++k) {
        Points x0 = draw(in_turn ? blur : law, {process.seed, Purpose::assessment_data}, {k * pairs, pairs});
        const Points z =
            draw(centred_gaussian(d), {process.seed, Purpose::assessment_noise}, {k * pairs, pairs});
        Samples& own = samples_.emplace_back();
        own.x = own.target = Points(2 * pairs, d);
        own.frames = noising.frames(k);
        for (Count i = 0; i < pairs; ++i) {
            const Count turn = in_turn ? (k * pairs + i) % law.modes() : i;
            for (int c = 0; c < d && in_turn; ++c) x0[i][c] += law.means[order[turn]][c];
            own.batches.push_back(static_cast<int>(turn % batches_));
            own.weights.push_back(in_turn ? law.weights[order[turn]] : 1);
            noising.noise(k, x0[i], i, z[i], pair);
            for (int c = 0; c < d; ++c) {
                own.x[2 * i][c] = pair.mean[c] + pair.offset[c];
                own.x[2 * i + 1][c] = pair.mean[c] - pair.offset[c];
                own.target[2 * i][c] = -pair.pull[c];
                own.target[2 * i + 1][c] = pair.pull[c];
            }
        }
    }
    blank_.gaussian = gaussian_loss(process, linear);
}

std::vector<double> Assessor::losses(const std::function<Points(int)>& score_at,
                                     std::vector<double>& by_time) const {
    std::vector<double> sums(batches_);
    std::vector<double> shares(batches_);
    for (int k = 0; k < assessed_times; ++k) {
        const Samples& own = samples_[k];
        const Points s = score_at(k);
        const double total = 2 * std::accumulate(own.weights.begin(), own.weights.end(), 0.0);
        by_time.push_back(0);
        for (Count i = 0; i < s.size(); ++i) {
            double loss = 0;
            for (int c = 0; c < s.dimension; ++c) {
                const Frame& frame = own.frames[c];
                loss += from_paths_ ? std::pow(frame.width(), 2) * s[i][c] * (s[i][c] - 2 * own.target[i][c])
                                    : std::pow(frame.noise * (s[i][c] - own.target[i][c]), 2);
            }
            const double share = own.weights[i / 2] / total;
            by_time.back() += share * loss / s.dimension;
            sums[own.batches[i / 2]] += weight_of_time(k) * share * loss / s.dimension;
            shares[own.batches[i / 2]] += weight_of_time(k) * share;
        }
    }
    // The batches may be unequal. These terms have the mean and the error of a ratio estimate.
    const double mean = std::accumulate(sums.begin(), sums.end(), 0.0);
    for (int b = 0; b < batches_; ++b) sums[b] = mean + batches_ * (sums[b] - shares[b] * mean);
    return sums;
}

double Assessor::gaussian_loss(const Process& process, const std::optional<LinearSde>& linear) const {
    const int d = process.sde.dimension();
    std::optional<Mixture> fitted;
    if (!from_paths_ && d <= 1024) fitted = fitted_gaussian(process.start);
    const auto score_at = [&](int k) {
        const double t = blank_.times[k];
        Mixture law = centred_gaussian(d);
        if (fitted) {
            const std::optional<Preset>& preset = process.sde.preset;
            law = preset ? fitted->noised(preset->m(t), preset->v(t)) : linear->law_at(*fitted, t);
        }
        for (int c = 0; c < d && !fitted; ++c) {
            law.means[0][c] = samples_[k].frames[c].centre;
            law.variances[0][c] = std::pow(samples_[k].frames[c].width(), 2);
        }
        Points pull = samples_[k].x;
        for (Count i = 0; i < std::ssize(pull.values); ++i)
            pull.values[i] = law.means[0][i % d] - pull.values[i];
        if (fitted) pull = scalar_products(pull, law.axes);
        for (Count i = 0; i < std::ssize(pull.values); ++i) pull.values[i] /= law.variances[0][i % d];
        return fitted ? scalar_products(pull, transposed(law.axes)) : pull;
    };
    std::vector<double> by_time;
    return mean_of(losses(score_at, by_time)).value;
}

Assessment Assessor::operator()(const ScoreNetwork& network) const {
    const int d = network.dimension();
    Probe subject(d, {score_call(d), std::make_shared<const ScoreNetwork>(network)});
    Assessment result = blank_;
    Tape energy(half_energy_);
    std::vector<double> errors(batches_);
    std::vector<double> both(2 * d);
    const auto score_at = [&](int k) {
        const Samples& own = samples_[k];
        Points s = subject(own.x, result.times[k]);
        result.error_by_time.push_back(0);
        for (Count i = 0; i < s.size() && !half_energy_.empty(); ++i) {
            std::copy_n(own.x[i], d, both.begin());
            for (int c = 0; c < d; ++c) both[d + c] = s[i][c] - own.true_score[i][c];
            const double error = energy(both, {result.times[k]})[0] / static_cast<double>(s.size());
            result.error_by_time.back() += error;
            errors[own.batches[i / 2]] += batches_ * weight_of_time(k) * span_ * error;
        }
        return s;
    };
    result.loss = mean_of(losses(score_at, result.loss_by_time));
    if (!half_energy_.empty()) result.true_error = mean_of(errors);
    return result;
}

}  // namespace driftback
