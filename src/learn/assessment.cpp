#include "learn/assessment.hpp"

#include <algorithm>
#include <cmath>

#include "dynamics/probe.hpp"
#include "formula/tape.hpp"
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

}  // namespace

Assessment assess(const std::shared_ptr<const ScoreNetwork>& network, const Process& process,
                  const std::optional<LinearSde>& linear, const std::optional<ExactLaw>& exact) {
    const int d = process.sde.dimension();
    const double span = process.sde.t_end - std::max(network->t_min, process.sde.t_end / 1000);
    const Count pairs = assessed_batches *
                        std::clamp<Count>(static_cast<Count>(2e7 / (static_cast<double>(network->mlp.size()) +
                                                                    (exact ? exact->cost() : 0))),
                                          2, 32);
    Assessment result;
    for (int k = 0; k < assessed_times; ++k)
        result.times.push_back(process.sde.t_end - span * (1 - std::pow((k + 0.5) / assessed_times, 2)));
    const Noising noising(process, linear, result.times, 1, pairs);
    result.nothing = noising.from_paths() ? 0 : 1;
    const bool truth = exact && !noising.from_paths();
    Probe subject(d, {score_call(d), network});
    std::optional<Probe> ideal;
    if (truth) ideal.emplace(d, ScoreInUse{score_call(d), *exact});
    Tape energy(Exprs{half_energy(process.sde)});

    std::vector<double> losses(assessed_batches);
    std::vector<double> errors(assessed_batches);
    NoisedPair pair(d);
    std::vector<double> both(2 * d);
    for (int k = 0; k < assessed_times; ++k) {
        const double t = result.times[k];
        const double weight = (2 * k + 1.0) / (assessed_times * assessed_times);
        const Points x0 = draw(process.start, {process.seed, Purpose::assessment_data}, {k * pairs, pairs});
        const Points z =
            draw(centred_gaussian(d), {process.seed, Purpose::assessment_noise}, {k * pairs, pairs});
        Points x(2 * pairs, d);
        Points target(2 * pairs, d);
        for (Count i = 0; i < x.size(); ++i) {
            noising.noise(k, x0[i / 2], i / 2, z[i / 2], pair);
            const double sign = i % 2 == 0 ? 1 : -1;
            for (int c = 0; c < d; ++c) {
                x[i][c] = pair.mean[c] + sign * pair.offset[c];
                target[i][c] = -sign * pair.pull[c];
            }
        }
        const Points s = subject(x, t);
        const Points true_s = truth ? (*ideal)(x, t) : s;
        result.loss_by_time.push_back(0);
        result.error_by_time.push_back(0);
        for (Count i = 0; i < x.size(); ++i) {
            double loss = 0;
            for (int c = 0; c < d; ++c) {
                const Frame& frame = noising.frames(k)[c];
                const auto loss_of = [&](double score) {
                    const double miss = noising.from_paths()
                                            ? std::pow(frame.width(), 2) * score * (score - 2 * target[i][c])
                                            : std::pow(frame.noise * (score - target[i][c]), 2);
                    return miss / static_cast<double>(d * x.size());
                };
                loss += loss_of(s[i][c]);
                result.gaussian += weight * loss_of((frame.centre - x[i][c]) / std::pow(frame.width(), 2));
                both[c] = x[i][c];
                both[d + c] = s[i][c] - true_s[i][c];
            }
            const double error = truth ? energy(both, {t})[0] / static_cast<double>(x.size()) : 0;
            result.loss_by_time.back() += loss;
            result.error_by_time.back() += error;
            losses[i / 2 % assessed_batches] += assessed_batches * weight * loss;
            errors[i / 2 % assessed_batches] += assessed_batches * weight * span * error;
        }
    }
    result.loss = mean_of(losses);
    if (truth) result.true_error = mean_of(errors);
    return result;
}

}  // namespace driftback
