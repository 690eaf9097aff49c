#pragma once

#include <optional>

#include "grid/density.hpp"
#include "grid/kolmogorov.hpp"
#include "grid/problem.hpp"

namespace driftback {

/// The tolerance of a step at which its error falls with that of the cells.
double default_tolerance(const std::vector<int>& shape);

/// p₀ on a grid. Collective.
CellValues data_density(const Communicator& comm, const GridProblem& problem, const Grid& grid);

/// One solve of a Kolmogorov equation on one grid. Its time counts from 0 in either direction. Collective.
class GridPass {
public:
    /// Once this little is left, and by T it would be past the range of numbers, the rest counts as gone.
    static constexpr double least_mass = 1e-12;

    /// With the state, all that a checkpoint needs.
    struct Progress {
        double t = 0;
        double dt = 0;
        Count steps = 0;
        double mass = 1;  // going backward, ∫ |u| over what it was at the start
        double time_inside = 0;
        PerSide edges = {};        // the most that each edge of the box has held
        PerSide edge_shares = {};  // the same, as a share of the mass that was left
    };

    /// With `shorter_steps`, the steps or the tolerance that the deck gives are refined. It has no values
    /// until `start` or `resume`.
    GridPass(const Communicator& comm, const GridProblem& problem, const Grid& grid, bool backward,
             bool shorter_steps);

    /// With `steady` it goes straight to the end.
    void start();
    void resume(CellValues values, const Progress& progress);

    const Grid& grid() const { return grid_; }
    Kolmogorov& equation() { return equation_; }
    const Progress& progress() const { return now_; }
    /// The solver's own values, which is what `resume` takes.
    const CellValues& state() const { return state_; }
    /// The same, and for a density made nonnegative. Doing that to the state would add errors of first order.
    const CellValues& values() const { return backward_ ? state_ : density_; }
    double negative_mass() const { return negative_mass_; }
    double tolerance() const { return tolerance_; }
    double time() const { return now_.t; }
    bool done() const { return now_.t == problem_.sde.t_end; }
    /// Whether no single steady state was found.
    bool failed() const { return failed_; }

    /// One step, which ends at `stop` at the latest. With `most_change`, steps are kept short enough to
    /// change the density by about that much in L¹. Returns the change.
    double step(double stop, std::optional<double> most_change);

    /// Over the survivors. It takes the state, whose ripples cancel in it.
    double average(const CellValues& values) const;
    /// The time, the mass, then the means, the variances and the observables, in the user's units.
    std::vector<double> record();

private:
    double norm_of(const CellValues& values) const;
    double mass_after(double dt, double norm_before);
    void take_density(double mass);

    const Communicator& comm_;
    const GridProblem& problem_;
    Grid grid_;
    bool backward_;
    std::optional<int> fixed_steps_;
    double tolerance_;
    std::vector<double> turns_;  // at which steps must end
    Kolmogorov equation_;
    CellValues state_;
    CellValues density_;
    std::vector<CellValues> observed_;  // each observable on the cells, kept unless it depends on time
    Progress now_;
    double negative_mass_ = 0;
    bool failed_ = false;
};

}  // namespace driftback
