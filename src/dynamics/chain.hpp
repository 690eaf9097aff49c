#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "model/preset.hpp"

namespace driftback {

/// A sampler that goes from one noise level of a preset to the next by way of x̂₀ = (x + v s) / m.
struct Chain {
    enum class Kind { ddim, dpmpp };

    Kind kind = Kind::ddim;
    Preset preset;
    Exprs score;
    double eta = 0;                   // infinite for all-new noise
    SharedList sigmas = {};           // in place of η: one for each step
    std::optional<double> clip = {};  // the most that a component of x̂₀ may be in size
    bool given_x0 = false;            // each particle's own x₀ stands for x̂₀

    /// Whether a particle keeps a point: its x₀, or the last x̂₀.
    bool remembers() const { return given_x0 || kind == Kind::dpmpp; }
    /// Whether shorter steps lead to an SDE.
    bool has_limit() const { return sigmas == nullptr && std::isfinite(eta); }
};

/// Where a step lies, in the clocks.
struct ChainTimes {
    Expr previous;
    Expr now;
    Expr next;
};

struct ChainState {
    Exprs x;
    Exprs kept;
};

/// `z` are standard normals.
ChainState chain_step(const Chain& chain, const ChainTimes& times, const ChainState& state, const Exprs& z);

/// A step, from 0, whose σ is above the √v of the level that it goes to.
struct IllegalSigma {
    int step;
    double sigma;
    double most;
};

/// The first such step of a DDIM chain.
std::optional<IllegalSigma> illegal_sigma(const Chain& chain, const std::vector<double>& times);

}  // namespace driftback
