#include "grid/detail/shifted_system.hpp"

#include <cmath>
#include <numeric>

namespace driftback::detail {
namespace {

constexpr PCType own_multigrid = PCSHELL;

}  // namespace

ShiftedSystem::ShiftedSystem(const Mesh& mesh, Generator& generator)
    : mesh_(mesh), generator_(generator), multigrid_(mesh, generator) {
    const PetscInt n = mesh.own_cells();
    const MPI_Comm comm = mesh.comm().handle();
    PetscErrorCode (*const multiply)(Mat, Vec, Vec) = [](Mat matrix, Vec in, Vec out) {
        return guarded([&] {
            ShiftedSystem* self = nullptr;
            petsc_check(MatShellGetContext(matrix, static_cast<void*>(&self)));
            self->generator_.apply(self->shift_, in, out);
        });
    };
    petsc_check(MatCreateShell(comm, n, n, PETSC_DETERMINE, PETSC_DETERMINE, this, exact_.out()));
    petsc_check(MatShellSetOperation(exact_, MATOP_MULT, reinterpret_cast<void (*)()>(multiply)));
    petsc_check(
        MatCreateAIJ(comm, n, n, PETSC_DETERMINE, PETSC_DETERMINE, 0, nullptr, 0, nullptr, monotone_.out()));
    petsc_check(MatAssemblyBegin(monotone_, MAT_FINAL_ASSEMBLY));
    petsc_check(MatAssemblyEnd(monotone_, MAT_FINAL_ASSEMBLY));
}

void ShiftedSystem::set_shift(double shift, KSP solver, bool keep_type) {
    shift_ = shift;
    const double rate = mesh_.comm().reduced(generator_.fastest_rate(), MPI_MAX);
    PetscInt iterations = 0;
    petsc_check(KSPGetIterationNumber(solver, &iterations));
    multigrid_failed_ = multigrid_failed_ || iterations > 24;
    const PCType type = keep_type ? nullptr : preconditioner_for(rate / shift);
    const bool changed = type != type_;
    if (changed) use_preconditioner(solver, type);

    const auto near = [](double now, double then, double factor) {
        return now <= factor * then && then <= factor * now;
    };
    const bool same_rates = !changed && near(rate, made_for_rate_, 1.3);
    if (type == own_multigrid) {
        if (!same_rates) multigrid_.build();
        multigrid_.set_shift(shift);
    } else if (!same_rates || !near(shift, made_for_shift_, 2)) {
        made_for_shift_ = shift;
        assemble();
    }
    if (!same_rates) made_for_rate_ = rate;
}

void ShiftedSystem::assemble() {
    const int d = mesh_.grid().dimension();
    if (rows_.empty()) {
        petsc_check(MatSeqAIJSetPreallocation(monotone_, 2 * d + 1, nullptr));
        petsc_check(MatMPIAIJSetPreallocation(monotone_, 2 * d + 1, nullptr, d, nullptr));
        const OwnedVec numbers = mesh_.make_vector();
        PetscInt first = 0;
        petsc_check(VecGetOwnershipRange(numbers, &first, nullptr));
        {
            const Entries entries(numbers);
            std::iota(entries.data(), entries.data() + mesh_.own_cells(), static_cast<double>(first + 1));
        }
        mesh_.to_patch(numbers, rows_);
    }
    mesh_.for_lines([&](Count place, Count, Count length) {
        for (Count i = place; i < place + length; ++i) {
            std::array<PetscInt, 1 + 2 * most_grid_dimensions> columns{};
            std::array<double, 1 + 2 * most_grid_dimensions> values{};
            const auto row = [&](Count cell) { return static_cast<PetscInt>(rows_[cell]) - 1; };
            columns[d] = row(i);
            values[d] = shift_;
            for (int a = 0; a < d; ++a) {
                const Faces& faces = generator_.faces(a);
                const Count below = i - mesh_.stride(a);
                values[d] += faces.up[i] + faces.down[below];
                columns[a] = row(below);
                values[a] = -(generator_.transposed() ? faces.down[below] : faces.up[below]);
                columns[2 * d - a] = row(i + mesh_.stride(a));
                values[2 * d - a] = -(generator_.transposed() ? faces.up[i] : faces.down[i]);
            }
            petsc_check(MatSetValues(monotone_, 1, &columns[d], 2 * d + 1, columns.data(), values.data(),
                                     INSERT_VALUES));
        }
    });
    petsc_check(MatAssemblyBegin(monotone_, MAT_FINAL_ASSEMBLY));
    petsc_check(MatAssemblyEnd(monotone_, MAT_FINAL_ASSEMBLY));
}

/// `stiffness` is about the condition number. Our own cycle is the cheapest, but struggles with strong drift
/// and with anisotropy that turns from place to place.
PCType ShiftedSystem::preconditioner_for(double stiffness) const {
    static constexpr std::array<PCType, 5> others = {PCLU, PCREDUNDANT, PCBJACOBI, PCHYPRE, PCGAMG};
    const int d = mesh_.grid().dimension();
    const bool nearly_singular = stiffness > 1e6;
    if (d == 1 || (nearly_singular && mesh_.grid().cells() <= (d == 2 ? 300'000 : 30'000)))
        return others[mesh_.comm().size() == 1 ? 0 : 1];
    if (!nearly_singular && !multigrid_failed_) return own_multigrid;
    if (stiffness < 300) return others[2];  // an incomplete factorisation on each rank
#ifdef PETSC_HAVE_HYPRE
    return others[3];
#else
    return others[4];
#endif
}

void ShiftedSystem::use_preconditioner(KSP solver, PCType type) {
    PetscErrorCode (*const cycle)(PC, Vec, Vec) = [](PC shell, Vec in, Vec out) {
        return guarded([&] {
            Multigrid* multigrid = nullptr;
            petsc_check(PCShellGetContext(shell, static_cast<void*>(&multigrid)));
            multigrid->apply(in, out);
        });
    };
    PC preconditioner = nullptr;
    petsc_check(KSPGetPC(solver, &preconditioner));
    petsc_check(PCSetType(preconditioner, type));
    if (type == own_multigrid) petsc_check(PCShellSetContext(preconditioner, &multigrid_));
    petsc_check(PCShellSetApply(preconditioner, cycle));
    petsc_check(PCFactorSetZeroPivot(preconditioner, 0));
    petsc_check(PCSetFromOptions(preconditioner));
    type_ = type;
}

}  // namespace driftback::detail
