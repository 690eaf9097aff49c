#include "dynamics/chain.hpp"

#include <span>

#include "formula/calculus.hpp"
#include "formula/tape.hpp"

namespace driftback {
namespace {

/// x_r = of_x · x + of_x0 · x̂₀ + of_z · z
struct Blend {
    Expr of_x;
    Expr of_x0;
    Expr of_z;
};

/// The ratio of the noise per unit of signal at `to` to that at `from`, squared.
Expr noise_ratio(const Preset& sde, const Expr& from, const Expr& to) {
    return sde.v(to) / sde.v(from) * exp(2 * (sde.log_m(from) - sde.log_m(to)));
}

Expr ddim_sigma(const Chain& chain, const ChainTimes& times) {
    if (chain.sigmas != nullptr) return Expr::lookup(chain.sigmas, Expr::clock(Clock::step));
    const Expr v = chain.preset.v(times.next);
    if (std::isinf(chain.eta)) return sqrt(v);
    return chain.eta * sqrt(v * max(1 - noise_ratio(chain.preset, times.now, times.next), 0));
}

Blend ddim_blend(const Chain& chain, const ChainTimes& times) {
    const Preset& sde = chain.preset;
    const Expr sigma = ddim_sigma(chain, times);
    const Expr kept =
        std::isinf(chain.eta) ? 0 : sqrt(max(sde.v(times.next) - sigma * sigma, 0) / sde.v(times.now));
    return {kept, exp(sde.log_m(times.next)) - kept * exp(sde.log_m(times.now)), sigma};
}

/// With e^−h for the ratio of the noise levels, as Lu et al. and k-diffusion have it.
Blend dpmpp_blend(const Chain& chain, const ChainTimes& times) {
    const Preset& sde = chain.preset;
    const Expr fall = sqrt(noise_ratio(sde, times.now, times.next));
    const Expr fading = pow(fall, chain.eta);
    return {sqrt(sde.v(times.next) / sde.v(times.now)) * fading,
            exp(sde.log_m(times.next)) * (1 - fall * fading),
            sqrt(sde.v(times.next) * (1 - fading * fading))};
}

/// Half of this step over the last, in log SNR. The first step has no last, and one to zero noise is
/// infinite: both are of first order.
Expr extrapolation(const Preset& sde, const ChainTimes& times) {
    const Expr ratio =
        log(noise_ratio(sde, times.now, times.next)) / log(noise_ratio(sde, times.previous, times.now));
    return where(equal(times.previous, times.now) + equal(sde.v(times.next), 0), 0, ratio / 2);
}

}  // namespace

ChainState chain_step(const Chain& chain, const ChainTimes& times, const ChainState& state, const Exprs& z) {
    const bool multistep = chain.kind == Chain::Kind::dpmpp;
    const auto [of_x, of_x0, of_z] = multistep ? dpmpp_blend(chain, times) : ddim_blend(chain, times);
    const Expr per_m = exp(-chain.preset.log_m(times.now));
    const Expr v = chain.preset.v(times.now);
    const Expr lead = multistep ? extrapolation(chain.preset, times) : 0;
    const Exprs s = chain.given_x0 ? Exprs(state.x.size()) : evaluated_at(chain.score, state.x, times.now);

    ChainState next = state;
    for (std::size_t c = 0; c < s.size(); ++c) {
        const Expr& x = state.x[c];
        Expr x0 = chain.given_x0 ? state.kept[c] : per_m * x + per_m * v * s[c];
        if (chain.clip) x0 = min(max(x0, -*chain.clip), *chain.clip);
        if (multistep) {
            next.x[c] = of_x * x + of_x0 * (1 + lead) * x0 - of_x0 * lead * state.kept[c];
            next.kept[c] = x0;
        } else if (chain.given_x0 || chain.clip) {
            next.x[c] = of_x * x + of_x0 * x0;
        } else {
            next.x[c] = (of_x + of_x0 * per_m) * x + of_x0 * per_m * v * s[c];  // one sweep, not two
        }
        next.x[c] += of_z * z[c];
    }
    return next;
}

std::optional<IllegalSigma> illegal_sigma(const Chain& chain, const std::vector<double>& times) {
    const ChainTimes clocks{{}, Expr::clock(Clock::time), Expr::clock(Clock::next_time)};
    Tape tape(Exprs{ddim_sigma(chain, clocks), sqrt(chain.preset.v(clocks.next))});
    for (int step = 0; step + 1 < std::ssize(times); ++step) {
        const std::span<const double> both = tape({}, {times[step], times[step + 1], 1.0 * step});
        if (both[0] > both[1] * (1 + 1e-9)) return IllegalSigma{step, both[0], both[1]};
    }
    return std::nullopt;
}

}  // namespace driftback
