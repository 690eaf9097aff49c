#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/errors.hpp"
#include "grid/grid.hpp"
#include "model/sde.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

struct SolverSettings {
    /// The backward equation, in the time that is left until T.
    bool backward = false;
    /// Of a step's error, relative to the values; with none, steps are taken as they are given.
    std::optional<double> tolerance;
    std::string petsc_options;
    /// The most that a step's linear solves may leave, relative to the values.
    double most_residual = 1e-3;
    /// Times at which a coefficient has no bound. It is read just beside them, the nearer the more cells
    /// there are, so that the error of that shows between the levels.
    std::vector<double> poles = {};
};

/// Thrown on all ranks together if the SDE's formulas are not finite at a cell.
struct BadCell : RunError {
    explicit BadCell(Points where) : RunError("the SDE is not finite on the grid"), site(std::move(where)) {}
    Points site;  // one row: the centre, then the time
};

/// ∂p/∂t = A p on a grid, or its transpose. Every call is collective.
class Kolmogorov {
public:
    Kolmogorov(const Communicator& comm, const Grid& grid, const Sde& sde, const SolverSettings& settings);
    ~Kolmogorov();

    struct Taken {
        double dt;
        double next_dt;
    };
    /// One implicit step from time t, of length `dt` unless that is too long for the tolerance.
    Taken step(CellValues& p, double t, double dt);

    /// A p
    CellValues rate(const CellValues& p, double t);
    /// At which each cell loses mass at time 0: in all, to absorbing walls, or across its upper face on the
    /// first axis. `down` is that at which mass comes back across that face.
    enum class Rate { leaving, absorption, up, down };
    CellValues cell_rates(Rate which);
    /// (shift − A)⁻¹ right_side at time 0, to about this relative error, if the solver converges. One that
    /// stalls in rounding counts as converged if its error is under `floor` in the 2-norm.
    std::optional<CellValues> solve(double shift, const CellValues& right_side, double tolerance,
                                    double floor);

    /// Whether `solve` is exact to rounding in every cell, however small the shift.
    bool solves_exactly() const;

    /// Those of `petsc_options` that nothing has asked for so far.
    std::string unused_options() const;

private:
    struct Parts;
    const Communicator& comm_;
    std::unique_ptr<Parts> parts_;
};

}  // namespace driftback
