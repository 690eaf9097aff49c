#include "transport/detail/laplacian.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace driftback::detail {

LaplacianSolver::LaplacianSolver(int nodes, const std::vector<Edge>& edges, Method method)
    : nodes_(nodes), edges_(edges), row_starts_(nodes + 1, 1), diagonal_(nodes), mirrors_(2 * edges.size()) {
    const auto inner = [&](const Edge& edge) { return edge.tail < nodes && edge.head < nodes; };
    row_starts_[0] = 0;
    for (const Edge& edge : edges) {
        if (!inner(edge)) continue;
        ++row_starts_[edge.tail + 1];
        ++row_starts_[edge.head + 1];
    }
    std::partial_sum(row_starts_.begin(), row_starts_.end(), row_starts_.begin());
    columns_.resize(row_starts_.back());
    values_.resize(row_starts_.back());

    // Inner edges are sorted and have tail < head, so filling below, on and above the diagonal sorts each
    // row.
    std::vector<PetscInt> next(row_starts_.begin(), row_starts_.end() - 1);
    const auto place = [&](int row, int column) {
        columns_[next[row]] = column;
        return next[row]++;
    };
    for (std::size_t e = 0; e < edges.size(); ++e) {
        mirrors_[2 * e] = inner(edges[e]) ? place(edges[e].head, edges[e].tail) : -1;
    }
    for (int node = 0; node < nodes; ++node) diagonal_[node] = place(node, node);
    for (std::size_t e = 0; e < edges.size(); ++e) {
        mirrors_[2 * e + 1] = inner(edges[e]) ? place(edges[e].tail, edges[e].head) : -1;
    }

    petsc_check(MatCreateSeqAIJWithArrays(PETSC_COMM_SELF, nodes, nodes, row_starts_.data(), columns_.data(),
                                          values_.data(), matrix_.out()));
    petsc_check(MatSetOption(matrix_, MAT_SPD, PETSC_TRUE));
    petsc_check(MatSetOption(matrix_, MAT_SYMMETRY_ETERNAL, PETSC_TRUE));
    petsc_check(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, nodes, nullptr, right_side_.out()));
    petsc_check(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, nodes, nullptr, solution_.out()));
    create_solver(method);
}

void LaplacianSolver::create_solver([[maybe_unused]] Method method) {
    petsc_check(KSPCreate(PETSC_COMM_SELF, solver_.out()));
    petsc_check(KSPSetOptionsPrefix(solver_, "transport_"));
    petsc_check(KSPSetOperators(solver_, matrix_, matrix_));
    PC preconditioner = nullptr;
    petsc_check(KSPGetPC(solver_, &preconditioner));
    petsc_check(KSPSetType(solver_, KSPPREONLY));
    petsc_check(PCSetType(preconditioner, PCCHOLESKY));
    petsc_check(PCFactorSetZeroPivot(preconditioner, 0));
#ifdef PETSC_HAVE_SUITESPARSE
    petsc_check(PCFactorSetMatOrderingType(preconditioner, MATORDERINGAMD));
#else
    petsc_check(PCFactorSetMatOrderingType(preconditioner, MATORDERINGND));
#endif
#ifdef PETSC_HAVE_HYPRE
    if (method == Method::multigrid) {
        petsc_check(KSPSetType(solver_, KSPCG));
        petsc_check(KSPSetNormType(solver_, KSP_NORM_UNPRECONDITIONED));
        petsc_check(KSPSetTolerances(solver_, 1e-4, 0, 1e300, 100));
        petsc_check(PCSetType(preconditioner, PCHYPRE));
        petsc_default("-transport_pc_hypre_boomeramg_coarsen_type", "HMIS");
        petsc_default("-transport_pc_hypre_boomeramg_interp_type", "ext+i");
        petsc_default("-transport_pc_hypre_boomeramg_P_max", "4");
    }
#endif
    petsc_check(KSPSetFromOptions(solver_));
}

void LaplacianSolver::set_weights(const std::vector<double>& weights) {
    double* values = nullptr;
    petsc_check(MatSeqAIJGetArray(matrix_, &values));
    std::vector<double> degree(nodes_ + 1);
    for (std::size_t e = 0; e < edges_.size(); ++e) {
        degree[edges_[e].tail] += weights[e];
        degree[edges_[e].head] += weights[e];
        if (mirrors_[2 * e] >= 0) values[mirrors_[2 * e]] = values[mirrors_[2 * e + 1]] = -weights[e];
    }
    // The ties to the ground vanish near the optimum. This keeps the matrix definite in floating point.
    for (int node = 0; node < nodes_; ++node) values[diagonal_[node]] = degree[node] * (1 + 1e-14);
    petsc_check(MatSeqAIJRestoreArray(matrix_, &values));
    petsc_check(KSPSetOperators(solver_, matrix_, matrix_));
}

bool LaplacianSolver::solve(const std::vector<double>& right_side, std::vector<double>& solution) {
    solution.assign(nodes_ + 1, 0);
    petsc_check(VecPlaceArray(right_side_, right_side.data()));
    petsc_check(VecPlaceArray(solution_, solution.data()));
    petsc_check(KSPSolve(solver_, right_side_, solution_));
    petsc_check(VecResetArray(right_side_));
    petsc_check(VecResetArray(solution_));
    return std::ranges::all_of(solution, [](double value) { return std::isfinite(value); });
}

}  // namespace driftback::detail
