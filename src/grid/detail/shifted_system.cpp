#include "grid/detail/shifted_system.hpp"

#include <cmath>
#include <numeric>
#include <utility>

namespace driftback::detail {

ShiftedSystem::ShiftedSystem(const Mesh& mesh, Generator& generator, bool keeps_type)
    : mesh_(mesh),
      generator_(generator),
      keeps_type_(keeps_type),
      line_(mesh, generator),
      multigrid_(mesh, generator),
      failed_cycles_(mesh.grid().graded() ? 1 : 0) {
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

void ShiftedSystem::set_shift(double shift, KSP solver, bool nearly_singular) {
    const double before = std::exchange(shift_, shift);
    if (is_direct()) {
        if (!method_) use_method(solver, Method::line);
        if (shift != before || generator_.depends_on_time()) line_.factor(shift);
        return;
    }
    const double rate = mesh_.comm().reduced(generator_.fastest_rate(), MPI_MAX);
    PetscInt iterations = 0;
    petsc_check(KSPGetIterationNumber(solver, &iterations));
    if (method_ == Method::points_cycle && iterations > 20) failed_cycles_ = 1;
    if (method_ == Method::lines_cycle && iterations > 60) failed_cycles_ = 2;
    const Method method = method_for(rate / shift, nearly_singular);
    const bool changed = method != method_;
    if (changed) use_method(solver, method);

    const auto near = [](double now, double then, double factor) {
        return now <= factor * then && then <= factor * now;
    };
    const bool same_rates = !changed && near(rate, made_for_rate_, 1.3);
    if (method == Method::points_cycle || method == Method::lines_cycle) {
        if (!same_rates) multigrid_.build(method == Method::lines_cycle);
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

/// `stiffness` is about the condition number. A cycle that smooths by points is the cheapest, but struggles
/// with strong drift and with anisotropy that turns from place to place.
ShiftedSystem::Method ShiftedSystem::method_for(double stiffness, bool nearly_singular) const {
    const int d = mesh_.grid().dimension();
    if (keeps_type_) return Method::users;
    if (d == 1) return Method::lu;
    if (!nearly_singular && failed_cycles_ < 2)
        return failed_cycles_ == 0 ? Method::points_cycle : Method::lines_cycle;
    if (stiffness > 1e6 && mesh_.grid().cells() <= (d == 2 ? 300'000 : 30'000)) return Method::lu;
    return stiffness < 300 ? Method::ilu : Method::algebraic;
}

void ShiftedSystem::use_method(KSP solver, Method method) {
    PetscErrorCode (*const own)(PC, Vec, Vec) = [](PC shell, Vec in, Vec out) {
        return guarded([&] {
            ShiftedSystem* self = nullptr;
            petsc_check(PCShellGetContext(shell, static_cast<void*>(&self)));
            self->is_direct() ? self->line_.apply(in, out) : self->multigrid_.apply(in, out);
        });
    };
    method_ = method;
    if (method == Method::users) return;
#ifdef PETSC_HAVE_HYPRE
    constexpr PCType algebraic = PCHYPRE;
#else
    constexpr PCType algebraic = PCGAMG;
#endif
    PC preconditioner = nullptr;
    petsc_check(KSPGetPC(solver, &preconditioner));
    if (method == Method::lu) {
        petsc_check(PCSetType(preconditioner, mesh_.comm().size() == 1 ? PCLU : PCREDUNDANT));
    } else if (method == Method::ilu || method == Method::algebraic) {
        petsc_check(PCSetType(preconditioner, method == Method::ilu ? PCBJACOBI : algebraic));
    } else {
        petsc_check(PCSetType(preconditioner, PCSHELL));
        petsc_check(PCShellSetContext(preconditioner, this));
        petsc_check(PCShellSetApply(preconditioner, own));
    }
    petsc_check(PCFactorSetZeroPivot(preconditioner, 0));
    petsc_check(PCSetFromOptions(preconditioner));
}

}  // namespace driftback::detail
