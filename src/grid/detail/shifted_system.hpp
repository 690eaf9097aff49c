#pragma once

#include <optional>

#include "grid/detail/line_solver.hpp"
#include "grid/detail/multigrid.hpp"

namespace driftback::detail {

/// shift · I − A for PETSc's solvers: applied without a matrix, and preconditioned from the monotone fitted
/// fluxes alone, which make an M-matrix with 2d + 1 entries in a row. On a line it is solved outright.
/// Collective over the mesh's ranks.
class ShiftedSystem {
public:
    /// With `keeps_type` the preconditioner is the one that the solver's options name.
    ShiftedSystem(const Mesh& mesh, Generator& generator, bool keeps_type);

    Mat exact() const { return exact_; }
    Mat monotone() const { return monotone_; }
    bool is_direct() const {
        return !keeps_type_ && mesh_.grid().dimension() == 1 && !mesh_.grid().axes[0].periodic();
    }

    /// Also chooses and readies the preconditioner. One that needs the monotone matrix is renewed only when
    /// the shift or the rates have moved far from what it was made for. A shift that is not a step's may
    /// leave the system `nearly_singular`.
    void set_shift(double shift, KSP solver, bool nearly_singular);

private:
    enum class Method { users, line, points_cycle, lines_cycle, lu, ilu, algebraic };

    void assemble();
    Method method_for(double stiffness, bool nearly_singular) const;
    void use_method(KSP solver, Method method);

    const Mesh& mesh_;
    Generator& generator_;
    bool keeps_type_;
    OwnedMat exact_;
    OwnedMat monotone_;
    std::vector<double> rows_;  // for each cell of the patch, 1 + its row, or 0
    LineSolver line_;
    Multigrid multigrid_;
    int failed_cycles_;  // that with points, and then that with lines
    std::optional<Method> method_;
    double shift_ = 0;
    double made_for_shift_ = -1;
    double made_for_rate_ = 0;
};

}  // namespace driftback::detail
