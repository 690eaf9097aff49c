#include "transport/detail/laplacian.hpp"

#include <algorithm>
#include <cmath>

namespace driftback::detail {

LaplacianSolver::LaplacianSolver(int rows, int nodes, std::span<const Edge> arcs)
    : nodes_(nodes), elimination_(rows, nodes, arcs) {
    PetscErrorCode (*const product)(Mat, Vec, Vec) = [](Mat matrix, Vec in, Vec out) {
        return guarded([&] {
            LaplacianSolver* self = nullptr;
            petsc_check(MatShellGetContext(matrix, static_cast<void*>(&self)));
            self->elimination_.multiply(ReadEntries(in).data(), Entries(out).data());
        });
    };
    PetscErrorCode (*const precondition)(PC, Vec, Vec) = [](PC shell, Vec in, Vec out) {
        return guarded([&] {
            LaplacianSolver* self = nullptr;
            petsc_check(PCShellGetContext(shell, static_cast<void*>(&self)));
            self->elimination_.solve(ReadEntries(in).data(), Entries(out).data());
        });
    };
    petsc_check(
        MatCreateShell(PETSC_COMM_SELF, nodes + 1, nodes + 1, nodes + 1, nodes + 1, this, matrix_.out()));
    petsc_check(MatShellSetOperation(matrix_, MATOP_MULT, reinterpret_cast<void (*)()>(product)));
    petsc_check(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, nodes + 1, nullptr, right_side_.out()));
    petsc_check(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, nodes + 1, nullptr, solution_.out()));
    petsc_check(KSPCreate(PETSC_COMM_SELF, solver_.out()));
    petsc_check(KSPSetOptionsPrefix(solver_, "transport_"));
    petsc_check(KSPSetOperators(solver_, matrix_, matrix_));
    petsc_check(KSPSetType(solver_, KSPCG));
    petsc_check(KSPSetNormType(solver_, KSP_NORM_NATURAL));
    PC preconditioner = nullptr;
    petsc_check(KSPGetPC(solver_, &preconditioner));
    petsc_check(PCSetType(preconditioner, PCSHELL));
    petsc_check(PCShellSetContext(preconditioner, this));
    petsc_check(PCShellSetApply(preconditioner, precondition));
    petsc_check(KSPSetFromOptions(solver_));
}

bool LaplacianSolver::solve(const std::vector<double>& right_side, std::vector<double>& solution,
                            double energy) {
    std::vector<double> residual(nodes_ + 1);
    std::vector<double> change(nodes_ + 1);
    elimination_.multiply(solution.data(), residual.data());
    for (int node = 0; node < nodes_; ++node) residual[node] = right_side[node] - residual[node];
    petsc_check(KSPSetTolerances(solver_, 1e-12, std::sqrt(energy), 1e300, 100));
    petsc_check(VecPlaceArray(right_side_, residual.data()));
    petsc_check(VecPlaceArray(solution_, change.data()));
    petsc_check(KSPSolve(solver_, right_side_, solution_));
    petsc_check(VecResetArray(right_side_));
    petsc_check(VecResetArray(solution_));
    for (int node = 0; node < nodes_; ++node) solution[node] += change[node];
    return std::ranges::all_of(solution, [](double value) { return std::isfinite(value); });
}

}  // namespace driftback::detail
