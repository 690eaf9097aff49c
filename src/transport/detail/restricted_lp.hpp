#pragma once

#include <vector>

#include "transport/detail/laplacian.hpp"
#include "transport/detail/network.hpp"

namespace driftback::detail {

/// The transport LP on a subset of the pairs, solved by a primal–dual interior-point method.
///
/// The subset may admit no plan, so each point may also trade mass with a ground node at a price. In the dual
/// this holds each potential within `box` of where it started.
class RestrictedLp {
public:
    struct Settings {
        double box;
        double gap;         // the complementarity to start from
        double cost_scale;  // a typical difference between the reduced costs of neighbouring arcs
        /// For the rows, then the columns: how many times `cost_scale` holds there, at least 1.
        std::vector<double> stretch;
    };

    /// Starts near `plan` and `start`, moved into the interior. The network must outlive it.
    RestrictedLp(const Network& network, const Plan& plan, Potentials start, Settings settings);

    /// Iterates until the complementarity is below `target` and returns whether it got there.
    bool solve(double target);

    double complementarity() const;
    /// Whether the box, rather than the barrier alone, sends mass to the ground.
    bool box_binds() const;
    Plan plan() const;
    /// The part of the plan whose flows outweigh their reduced costs.
    Plan support() const;
    Potentials potentials() const;

private:
    struct Direction {
        std::vector<double> x, y, z;
        double primal_step = 0;
        double dual_step = 0;
    };

    static std::vector<Edge> edges_of(const Network& network, const Plan& plan);
    double stretch(Edge edge) const;
    void update_residuals();
    bool iterate();
    bool newton(const std::vector<double>& change, double energy, Direction& direction);
    bool correct_centrality(double mu, std::vector<double>& change, Direction& direction);

    int rows_;
    int nodes_;
    std::size_t arcs_;  // the edges after these lead to and from the ground
    Potentials start_;
    Settings settings_;
    std::vector<Edge> edges_;
    LaplacianSolver solver_;
    std::vector<double> supply_;
    std::vector<double> cost_;    // reduced by the starting potentials
    std::vector<double> weight_;  // the central path has x z = μ · weight, and the weights sum to 1
    std::vector<double> x_;       // flows
    std::vector<double> y_;       // changes of f, then of −g
    std::vector<double> z_;       // reduced costs
    std::vector<double> primal_residual_;
    std::vector<double> dual_residual_;
    std::vector<double> inverse_x_;
    std::vector<double> inverse_z_;
};

}  // namespace driftback::detail
