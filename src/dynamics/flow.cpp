#include "dynamics/flow.hpp"

#include <algorithm>

#include "dynamics/step.hpp"
#include "formula/calculus.hpp"

namespace driftback {

Sde flow_with_divergence(const Sde& sde, const Exprs& score, const Exprs& lengths, int probes) {
    const int d = sde.dimension();
    Sde flow = reversed(sde, score, 0);
    for (Expr& u : flow.drift) u = -u;

    Expr divergence;
    for (int probe = 0; probe < (probes > 0 ? probes : d); ++probe) {
        Exprs signs(d);
        Exprs offset(d);
        for (int c = 0; c < d; ++c) {
            signs[c] = probes > 0 ? 2 * less(0, Expr::normal(0, probe * d + c)) - 1 : (c == probe ? 1 : 0);
            offset[c] = 1e-6 * lengths[c] * signs[c];
        }
        const auto at = [&](double side) {
            return evaluated_at(flow.drift, plus(variables(d), side, offset), Expr::clock(Clock::time));
        };
        const Exprs change = plus(at(1), -1, at(-1));
        for (int c = 0; c < d; ++c)
            divergence += 1 / (2e-6 * std::max(probes, 1) * lengths[c]) * signs[c] * change[c];
    }
    flow.drift.push_back(divergence);
    return flow;
}

}  // namespace driftback
