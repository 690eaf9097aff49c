#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dynamics/chain.hpp"
#include "dynamics/structure.hpp"
#include "model/domain.hpp"
#include "model/sde.hpp"
#include "score/score.hpp"

namespace driftback {

/// In the order of `schemes()`.
enum class Method {
    euler,
    heun,
    milstein,
    sra1,
    weak2,
    tamed,
    splitting,
    exact,
    rk4,
    exponential,
    implicit,
    baoab,
    qe
};

/// A number that a particle gathers along its path. That with index k is variable d + k.
struct Accumulator {
    enum class Kind { integral, maximum };

    Kind kind;
    Expr of;  // it may use earlier accumulators
};

struct Observables {
    std::vector<std::string> names;
    Exprs formulas;
    std::vector<Accumulator> accumulators;
};

/// A run of an SDE through `times`. If they fall, the SDE is a reversed one.
struct Dynamics {
    Sde sde;
    std::vector<double> times;
    std::uint64_t seed = 1;
    Method method = Method::euler;
    ScoreSource score = {};
    /// Whether the drift is singular where the run ends. The last step is then Euler's, which does not look
    /// there.
    bool singular_end = false;
    Domain domain = {};
    Observables observables = {};
    /// Takes the steps in place of the method. The SDE then has no noise.
    std::optional<Chain> chain = {};
    /// The normals that the drift itself reads in each step, from the first source, if the SDE has no noise.
    int probes = 0;
    Structure structure = {};
    /// Whether some of `times` are jumps of the coefficients, which are then read just inside each step.
    bool breaks = false;
    /// Steps within `pole_gap` of one of these times change nothing.
    std::vector<double> poles = {};
    double pole_gap = 0;
    /// The components and accumulators that take compensated (Kahan) sums, rising.
    std::vector<int> compensated = {};

    int dimension() const { return sde.dimension(); }
    int steps() const { return static_cast<int>(times.size()) - 1; }
    bool backward() const { return times.back() < times.front(); }
};

}  // namespace driftback
