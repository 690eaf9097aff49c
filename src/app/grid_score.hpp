#pragma once

#include "core/field.hpp"
#include "grid/grid.hpp"
#include "model/sde.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// What fits in 256 MB, but from 16 to 256.
int most_score_slices(const Grid& grid);

/// The score at a growing list of times, in arrays of the State. A slice is kept whenever the density has
/// changed by `spacing` in L¹. When there are too many, every other one goes and the spacing doubles.
/// Collective.
struct ScoreSlices {
    std::vector<double> times;
    double spacing = 0.02;
    double change = 0;  // since the last

    /// Takes the density after a step that changed it by `step_change`. The first and the last are always
    /// kept.
    void offer(const Communicator& comm, State& state, const Grid& grid, const Sde& sde, const CellValues& p,
               double t, double step_change, bool last);
    /// Joins the slices into the arrays that the reverse stage needs.
    void finish(const Communicator& comm, State& state, const Grid& grid) const;
};

}  // namespace driftback
