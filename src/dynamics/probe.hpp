#pragma once

#include <algorithm>
#include <cmath>
#include <memory>

#include "dynamics/engine.hpp"

namespace driftback {

/// Evaluates formulas, which may call a score, at points on the host and in double precision.
class Probe {
public:
    Probe(int dimension, const ScoreInUse& formulas);

    /// A row of values for each point.
    Points operator()(const Points& x, double t);

private:
    int width_;
    std::unique_ptr<Engine> engine_;
    double time_ = NAN;
};

}  // namespace driftback
