#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>

#include "score/exact_score.hpp"
#include "score/grid_score.hpp"
#include "score/network_score.hpp"

namespace driftback {

/// The sweep of whichever score a routine calls.
template <class Real>
struct AnyScoreSweep {
    ExactScoreSweep<Real> exact{};
    GridScoreSweep<Real> grid{};
    NetworkScoreSweep<Real, float> network{};
    NetworkScoreSweep<Real, Real> wide_network{};

    /// s = the score at x and the window's time `index`.
    DRIFTBACK_FUNCTION void operator()(Block block, int index, Rows<Real> x, Rows<Real> s,
                                       Rows<Real> work) const {
        if (exact.dimension > 0) return exact(block, index, x, s, work);
        if (grid.dimension > 0) return grid(block, index, x, s);
        if (network.layers > 0) return network(block, index, x, s, work);
        wide_network(block, index, x, s, work);
    }
};

/// It owns what its sweeps point into.
template <class Real>
class AnyScore {
public:
    explicit AnyScore(const ScoreSource& source) {
        if (const auto* law = std::get_if<ExactLaw>(&source)) {
            exact_.emplace(*law);
            needs = {exact_->work_rows(), 0, exact_->numbers_per_time(), law->cost()};
        } else if (const auto* table = std::get_if<std::shared_ptr<const ScoreTable>>(&source)) {
            grid_.emplace(*table);
        } else if (const auto* network = std::get_if<std::shared_ptr<const ScoreNetwork>>(&source)) {
            if ((*network)->precision == Scalar::float32) {
                network_.emplace(*network);
            } else {
                wide_network_.emplace(*network);
            }
            const Mlp& mlp = (*network)->mlp;
            needs = {2 * std::ranges::max(mlp.widths), lane_multiple<float>,
                     mlp.widths[1] + 4 * mlp.widths.back(), static_cast<double>(mlp.size())};
        }
    }

    struct Needs {
        int work_rows = 0;
        int least_lanes = 0;
        Count numbers_per_time = 0;
        double cost = 500;  // roughly the arithmetic operations at one point
    } needs;

    /// A sweep for these times, valid until the next call.
    AnyScoreSweep<Real> at_times(std::span<const double> times) {
        AnyScoreSweep<Real> sweep;
        if (exact_) sweep.exact = exact_->at_times(times);
        if (grid_) sweep.grid = grid_->at_times(times);
        if (network_) sweep.network = network_->at_times(times);
        if (wide_network_) sweep.wide_network = wide_network_->at_times(times);
        return sweep;
    }

private:
    std::optional<ExactScore<Real>> exact_;
    std::optional<GridScore<Real>> grid_;
    std::optional<NetworkScore<Real, float>> network_;
    std::optional<NetworkScore<Real, Real>> wide_network_;
};

}  // namespace driftback
