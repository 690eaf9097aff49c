#pragma once

#include <vector>

#include "parallel/petsc.hpp"
#include "transport/detail/elimination.hpp"

namespace driftback::detail {

/// Solves weighted Laplacians of one bipartite graph by PETSc's conjugate gradients, under the options prefix
/// `transport_`. Every vector has an entry for the ground.
class LaplacianSolver {
public:
    /// See Elimination.
    LaplacianSolver(int rows, int nodes, std::span<const Edge> arcs);

    /// The weights must last until they are set again.
    void set_weights(std::span<const double> arc_weights, std::span<const double> ground_weights) {
        elimination_.factor(arc_weights, ground_weights);
    }
    /// Improves `solution` until the energy of its error is about `energy`. Returns false if the solver broke
    /// down.
    bool solve(const std::vector<double>& right_side, std::vector<double>& solution, double energy);

private:
    int nodes_;
    Elimination elimination_;
    OwnedMat matrix_;
    OwnedVec right_side_;
    OwnedVec solution_;
    OwnedKsp solver_;
};

}  // namespace driftback::detail
