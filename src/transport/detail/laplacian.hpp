#pragma once

#include <vector>

#include "parallel/petsc.hpp"

namespace driftback::detail {

/// An edge between two nodes. The node numbered one past the last is the ground, whose value is always 0.
struct Edge {
    int tail;
    int head;
};

/// Solves weighted graph Laplacians of one pattern with PETSc, under the options prefix `transport_`.
class LaplacianSolver {
public:
    enum class Method { cholesky, multigrid };

    LaplacianSolver(int nodes, const std::vector<Edge>& edges, Method method);

    void set_weights(const std::vector<double>& weights);
    /// Both have an entry for the ground. Returns false if the solver broke down.
    bool solve(const std::vector<double>& right_side, std::vector<double>& solution);

private:
    void create_solver(Method method);

    int nodes_;
    const std::vector<Edge>& edges_;
    std::vector<PetscInt> row_starts_;
    std::vector<PetscInt> columns_;
    std::vector<double> values_;
    std::vector<PetscInt> diagonal_;  // positions in values_: of each node,
    std::vector<PetscInt> mirrors_;   // and of each edge's two entries
    OwnedMat matrix_;
    OwnedVec right_side_;
    OwnedVec solution_;
    OwnedKsp solver_;
};

}  // namespace driftback::detail
