#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "core/field.hpp"
#include "model/preset.hpp"
#include "network/mlp.hpp"

namespace driftback {

enum class Prediction { epsilon, x0, v, score };

/// A component at one time, seen as x = centre + signal · x₀ + noise · ε with x₀ and ε of unit variance.
struct Frame {
    double centre;
    double signal;
    double noise;

    double width() const { return std::hypot(signal, noise); }
};

/// The network sees scale · (x − centre), and the score is skip · (x − centre) + gain · its output.
struct NetworkTerms {
    double centre;
    double scale;
    double skip;
    double gain;
};

/// A network, and all that it takes to read it as a score.
struct ScoreNetwork {
    Mlp mlp;
    Scalar precision = Scalar::float32;
    Prediction predict{};
    Exprs time_features = {};  // of the time alone
    bool time_first = false;
    double t_min = 0;  // below it, the score is that at this time
    /// A foreign network has this factor of the time on its input. Ours see each component over its width,
    /// and a score that they predict is times the width.
    std::optional<Expr> input_scale = {};

    // Under a preset, frames follow from the mean and the standard deviation of each component of the data.
    // Otherwise they are interpolated in a table, whose rows are a time and then the frames.
    std::optional<Preset> preset = {};
    std::vector<double> mean = {};
    std::vector<double> deviation = {};
    Points frames = {};
    /// If it learned from paths, the box that they kept to.
    std::vector<double> lower = {};
    std::vector<double> upper = {};

    int dimension() const { return mlp.widths.back(); }
    std::vector<Frame> frames_at(double t) const;
    std::vector<NetworkTerms> terms_at(double t) const;
};

}  // namespace driftback
