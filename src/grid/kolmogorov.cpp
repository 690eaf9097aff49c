#include "grid/kolmogorov.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "grid/detail/shifted_system.hpp"

namespace driftback {
namespace {

template <class Handle>
PetscObject as_object(Handle handle) {
    return reinterpret_cast<PetscObject>(handle);
}

}  // namespace

struct Kolmogorov::Parts {
    SolverSettings settings;
    double t_end;
    detail::Mesh mesh;
    OwnedVec in = mesh.make_vector();
    OwnedVec out = mesh.make_vector();
    std::optional<detail::Generator> generator = {};
    std::optional<detail::ShiftedSystem> system = {};
    OwnedOptions options = {};
    OwnedTs stepper = {};
    KSP solver = nullptr;  // the stepper's
    std::vector<double> bad_site = {};

    void create_stepper() {
        petsc_check(PetscOptionsCreate(options.out()));
        petsc_check(PetscOptionsInsertString(
            options,
            "-pc_hypre_boomeramg_coarsen_type HMIS -pc_hypre_boomeramg_interp_type ext+i "
            "-pc_hypre_boomeramg_P_max 4 -pc_hypre_boomeramg_no_CF -pc_use_amat false"));
        petsc_check(PetscOptionsInsertString(options, settings.petsc_options.c_str()));
        PetscBool given = PETSC_FALSE;
        petsc_check(PetscOptionsHasName(options, nullptr, "-pc_type", &given));
        system.emplace(mesh, *generator, given == PETSC_TRUE);

        petsc_check(TSCreate(mesh.comm().handle(), stepper.out()));
        petsc_check(PetscObjectSetOptions(as_object<TS>(stepper), options));
        petsc_check(TSSetType(stepper, TSARKIMEX));
        petsc_check(TSARKIMEXSetType(stepper, TSARKIMEX4));
        petsc_check(TSSetProblemType(stepper, TS_LINEAR));
        petsc_check(TSSetSolution(stepper, in));
        petsc_check(TSSetIFunction(stepper, nullptr, residual, this));
        petsc_check(TSSetRHSFunction(stepper, nullptr, no_explicit_part, nullptr));
        petsc_check(TSSetIJacobian(stepper, system->exact(), system->monotone(), jacobian, this));
        petsc_check(TSSetMaxTime(stepper, 1e300));
        petsc_check(TSSetExactFinalTime(stepper, TS_EXACTFINALTIME_STEPOVER));
        petsc_check(TSSetMaxStepRejections(stepper, 40));
        petsc_check(TSSetMaxSNESFailures(stepper, settings.tolerance ? -1 : 1));
        petsc_check(TSSetErrorIfStepFails(stepper, PETSC_FALSE));
        TSAdapt control = nullptr;
        petsc_check(TSGetAdapt(stepper, &control));
        petsc_check(PetscObjectSetOptions(as_object(control), options));
        petsc_check(TSAdaptSetType(control, settings.tolerance ? TSADAPTBASIC : TSADAPTNONE));
        petsc_check(TSAdaptSetClip(control, 0.1, 4));
        petsc_check(TSAdaptSetStepLimits(control, 1e-200, 1e200));
        petsc_check(PetscOptionsSetValue(options, "-ts_adapt_wnormtype", "INFINITY"));
        petsc_check(TSGetKSP(stepper, &solver));
        petsc_check(KSPSetType(solver, system->is_direct() ? KSPPREONLY : KSPGMRES));
        petsc_check(KSPSetTolerances(
            solver, std::clamp(settings.tolerance.value_or(1e-5) / 10, 1e-10, settings.most_residual), 0,
            1e30, 300));
        petsc_check(TSSetFromOptions(stepper));
    }

    /// Whether the coefficients are finite on all of the mesh's ranks.
    void set_time(double t) {
        double time = settings.backward ? std::max(0.0, t_end - t) : t;
        for (const double pole : settings.poles) {
            const double share = std::max(1e-4 / std::pow(std::ranges::min(mesh.grid().shape()), 2), 1e-13);
            const double gap = (pole == 0 && !settings.backward ? std::pow(share, 3) : share) * t_end;
            if (std::abs(time - pole) < gap) time = pole < gap ? pole + gap : pole - gap;
        }
        const auto bad = generator->set_time(time);
        if (!mesh.comm().any(bad.has_value())) return;
        if (bad) {
            bad_site = *bad;
            bad_site.push_back(time);
        }
        throw RunError("");
    }

    static PetscErrorCode residual(TS, PetscReal t, Vec p, Vec rate, Vec result, void* context) {
        Parts& self = *static_cast<Parts*>(context);
        return guarded([&] {
            self.set_time(t);
            self.generator->apply(0, p, result);
            petsc_check(VecAXPY(result, 1, rate));
        });
    }

    /// With no right-hand side at all, ARKIMEX from PETSc 3.20 on restarts by scaling the matrix, and a shell
    /// matrix keeps that scale.
    static PetscErrorCode no_explicit_part(TS, PetscReal, Vec, Vec result, void*) {
        return VecSet(result, 0);
    }

    static PetscErrorCode jacobian(TS, PetscReal t, Vec, Vec, PetscReal shift, Mat, Mat, void* context) {
        Parts& self = *static_cast<Parts*>(context);
        return guarded([&] {
            self.set_time(t);
            self.system->set_shift(shift, self.solver, false);
        });
    }

    Taken step(double t, double dt, double peak) {
        const double tolerance = settings.tolerance.value_or(1);
        petsc_check(
            TSSetTolerances(stepper, tolerance * std::max(peak / 10, 1e-290), nullptr, tolerance, nullptr));
        petsc_check(TSSetTime(stepper, t));
        petsc_check(TSSetTimeStep(stepper, dt));
        petsc_check(TSRestartStep(stepper));
        petsc_check(TSStep(stepper));
        TSConvergedReason reason{};
        petsc_check(TSGetConvergedReason(stepper, &reason));
        if (reason < 0)
            throw RunError(
                fmt::format("fokker_planck: the step from t = {:.6g} failed with PETSc's {}. Shorter steps, "
                            "or another -pc_type in petsc_options, may help",
                            t, TSConvergedReasons[reason]));
        Taken taken{};
        petsc_check(TSGetTime(stepper, &taken.dt));
        petsc_check(TSGetTimeStep(stepper, &taken.next_dt));
        return {taken.dt >= t + dt ? dt : taken.dt - t, taken.next_dt};
    }

    /// Runs work on the mesh's ranks, and has all ranks agree on its failure.
    void on_mesh(const Communicator& world, const std::function<void()>& work) {
        try {
            world.in_groups([&] {
                if (mesh.active()) work();
            });
        } catch (const Error&) {
            Points site(0, mesh.grid().dimension() + 1);
            site.values = world.concatenate(bad_site);
            if (site.size() > 0) throw BadCell(site.slice({0, 1}));
            throw;
        }
    }
};

Kolmogorov::Kolmogorov(const Communicator& comm, const Grid& grid, const Sde& sde,
                       const SolverSettings& settings)
    : comm_(comm), parts_(new Parts{settings, sde.t_end, {comm, grid}}) {
    parts_->on_mesh(comm, [&] {
        parts_->generator.emplace(parts_->mesh, sde, settings.backward);
        parts_->create_stepper();
    });
}

Kolmogorov::~Kolmogorov() = default;

Kolmogorov::Taken Kolmogorov::step(CellValues& p, double t, double dt) {
    // Where the values are under a tenth of their peak, the error is measured against that. The mass of a
    // lump counts as spread over its axis.
    const Grid& grid = parts_->mesh.grid();
    double peak = 0;
    grid.for_cells(comm_.owned(grid.cells()), [&](Count k, const int* index) {
        double size = std::abs(p[k]);
        for (int a = 0; a < grid.dimension() && size > peak && !parts_->settings.backward; ++a)
            size /= grid.axes[a].lumps(index[a]) ? grid.axes[a].cells : 1;
        peak = std::max(peak, size);
    });
    peak = comm_.reduced(peak, MPI_MAX);
    std::vector<Taken> taken(1);
    parts_->mesh.scatter(p, parts_->in);
    parts_->on_mesh(comm_, [&] { taken[0] = parts_->step(t, dt, peak); });
    p = parts_->mesh.gather(parts_->in);
    comm_.broadcast(taken);
    return taken[0];
}

CellValues Kolmogorov::rate(const CellValues& p, double t) {
    Parts& parts = *parts_;
    parts.mesh.scatter(p, parts.in);
    parts.on_mesh(comm_, [&] {
        parts.set_time(t);
        parts.generator->apply(0, parts.in, parts.out);
        petsc_check(VecScale(parts.out, -1));
    });
    return parts.mesh.gather(parts.out);
}

CellValues Kolmogorov::cell_rates(Rate which) {
    Parts& parts = *parts_;
    parts.on_mesh(comm_, [&] {
        parts.set_time(0);
        const detail::Generator& generator = *parts.generator;
        const auto rate = [&](Count place) {
            if (which == Rate::leaving) return generator.leaving_rate(place);
            if (which == Rate::absorption) return generator.absorption_rate(place);
            return (which == Rate::up ? generator.faces(0).up : generator.faces(0).down)[place];
        };
        const Entries entries(parts.out);
        parts.mesh.for_lines([&](Count place, Count own, Count length) {
            for (Count i = 0; i < length; ++i) entries.data()[own + i] = rate(place + i);
        });
    });
    return parts.mesh.gather(parts.out);
}

std::optional<CellValues> Kolmogorov::solve(double shift, const CellValues& right_side, double tolerance,
                                            double floor) {
    Parts& parts = *parts_;
    KSPConvergedReason reason{};
    double residual = 0;
    parts.mesh.scatter(right_side, parts.in);
    parts.on_mesh(comm_, [&] {
        parts.set_time(0);
        petsc_check(KSPSetOperators(parts.solver, parts.system->exact(), parts.system->monotone()));
        parts.system->set_shift(shift, parts.solver, true);
        petsc_check(KSPSetTolerances(parts.solver, tolerance, 0, 1e30, 600));
        petsc_check(KSPSolve(parts.solver, parts.in, parts.out));
        petsc_check(KSPGetConvergedReason(parts.solver, &reason));
        petsc_check(KSPGetResidualNorm(parts.solver, &residual));
    });
    if (comm_.any(reason < 0 && !(residual < floor && reason != KSP_DIVERGED_PC_FAILED))) return std::nullopt;
    return parts.mesh.gather(parts.out);
}

bool Kolmogorov::solves_exactly() const {
    return comm_.any(parts_->system && parts_->system->is_direct());
}

std::string Kolmogorov::unused_options() const {
    std::string unused;
    if (comm_.is_root()) {
        PetscInt count = 0;
        char** names = nullptr;
        char** values = nullptr;
        petsc_check(PetscOptionsLeftGet(parts_->options, &count, &names, &values));
        for (PetscInt k = 0; k < count; ++k) {
            if (parts_->settings.petsc_options.contains(names[k])) unused += fmt::format(" -{}", names[k]);
        }
        petsc_check(PetscOptionsLeftRestore(parts_->options, &count, &names, &values));
    }
    comm_.broadcast(unused);
    return unused;
}

}  // namespace driftback
