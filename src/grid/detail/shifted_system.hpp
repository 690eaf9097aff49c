#pragma once

#include "grid/detail/multigrid.hpp"

namespace driftback::detail {

/// shift · I − A for PETSc's solvers: applied without a matrix, and preconditioned from the monotone fitted
/// fluxes alone, which make an M-matrix with 2d + 1 entries in a row. Collective over the mesh's ranks.
class ShiftedSystem {
public:
    ShiftedSystem(const Mesh& mesh, Generator& generator);

    Mat exact() const { return exact_; }
    Mat monotone() const { return monotone_; }

    /// Also readies the preconditioner, which it chooses unless `keep_type`. One that needs the monotone
    /// matrix is renewed only when the shift or the rates have moved far from what it was made for.
    void set_shift(double shift, KSP solver, bool keep_type);

private:
    void assemble();
    PCType preconditioner_for(double stiffness) const;
    void use_preconditioner(KSP solver, PCType type);

    const Mesh& mesh_;
    Generator& generator_;
    OwnedMat exact_;
    OwnedMat monotone_;
    std::vector<double> rows_;  // for each cell of the patch, 1 + its row, or 0
    Multigrid multigrid_;
    bool multigrid_failed_ = false;
    PCType type_ = nullptr;
    double shift_ = 0;
    double made_for_shift_ = -1;
    double made_for_rate_ = 0;
};

}  // namespace driftback::detail
