#pragma once

#include <optional>
#include <string>

#include "dynamics/dynamics.hpp"
#include "grid/grid.hpp"
#include "model/time_structure.hpp"
#include "model/units.hpp"

namespace driftback {

/// What is asked of a grid.
struct GridTask {
    /// With infinite sides where they are to be chosen. Unless `cells_given`, it has the most cells that a
    /// refinement may reach.
    Grid box;
    bool cells_given = false;
    std::optional<int> steps;
    std::optional<double> tolerance;
    Observables observables;
    bool steady = false;
    std::optional<Expr> backward;
    std::string petsc_options;
    bool timed = false;  // whether the SDE depends on time

    /// A quarter of very few cells would be too few to solve on, so their errors take twice as many.
    bool doubles_cells() const { return cells_given && std::ranges::min(box.shape()) < 16; }
    Count most_cells() const { return box.cells() << (doubles_cells() ? box.dimension() : 0); }
};

struct GridProblem {
    const GridTask& task;
    const Sde& sde;
    const Mixture& data;
    const Units& units;
    bool keeps_score;
    TimeStructure time_structure = TimeStructure::of(coefficients_of(sde), sde.t_end, data);

    int dimension() const { return sde.dimension(); }
    bool absorbs() const {
        return std::ranges::any_of(task.box.axes, [](const GridAxis& axis) {
            return axis.lower.kind == Boundary::absorbing || axis.upper.kind == Boundary::absorbing;
        });
    }
};

}  // namespace driftback
