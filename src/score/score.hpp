#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <variant>

#include "formula/expr.hpp"
#include "model/mixture.hpp"
#include "model/preset.hpp"
#include "score/score_network.hpp"

namespace driftback {

/// p_t in closed form: the data under a preset, or else whatever mixture `moved` gives. That one keeps the
/// data's weights and number of shapes, and always has axes.
struct ExactLaw {
    const Mixture* data = nullptr;
    std::optional<Preset> preset = {};
    std::function<Mixture(double t)> moved = {};

    Mixture at(double t) const { return preset ? data->noised(preset->m(t), preset->v(t)) : moved(t); }
    bool rotated() const { return !preset || data->rotated(); }

    /// Roughly the arithmetic operations of its score at one point.
    double cost() const {
        const double d = data->dimension();
        return static_cast<double>(data->modes()) * (16 + 3 * d) +
               (rotated() ? 2 * d * d * static_cast<double>(data->variances.size()) : 0);
    }
};

/// ∇log p at the centres of the cells of a box in up to three dimensions, at a list of times.
struct ScoreTable {
    struct Axis {
        int cells;
        double lower;
        double upper;
        bool periodic;
        std::vector<double> centres = {};   // none if the cells are equal
        std::array<bool, 2> singular = {};  // whether the score goes like 1/depth toward each wall
    };

    std::vector<Axis> axes;
    std::vector<double> times;  // at least two, rising
    std::vector<float> values;  // by time, then cell with the last axis fastest, then component
};

/// What a call of the score means.
using ScoreSource = std::variant<std::monostate, ExactLaw, std::shared_ptr<const ScoreTable>,
                                 std::shared_ptr<const ScoreNetwork>>;

/// What a score's sweep asks of the kernel that calls it.
struct ScoreNeeds {
    int work_rows = 0;
    int least_lanes = 0;
    Count numbers_per_time = 0;
    double cost = 500;  // roughly the arithmetic operations at one point
};

/// A score as dynamics take it.
struct ScoreInUse {
    Exprs formula;
    ScoreSource source;
};

/// The components of a score that no formula gives, at the state and the time. A kernel's sweep computes
/// them.
inline Exprs score_call(int dimension) {
    Exprs args = variables(dimension);
    args.push_back(Expr::clock(Clock::time));
    const Expr call = Expr::apply(Op::score, args);
    Exprs components(dimension);
    for (int c = 0; c < dimension; ++c) components[c] = Expr::apply(Op::component, {call}, c);
    return components;
}

}  // namespace driftback
