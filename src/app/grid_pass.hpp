#pragma once

#include <optional>

#include "app/json.hpp"
#include "deck/problem.hpp"
#include "grid/density.hpp"
#include "grid/kolmogorov.hpp"

namespace driftback {

/// One solve of a Kolmogorov equation on one grid. Its time counts from 0 in either direction. Collective.
class GridPass {
public:
    /// `coarseness` is 1 for the deck's grid and 2 for the coarser one. It has no values until `start` or
    /// `resume`.
    GridPass(const Communicator& comm, const Problem& problem, const Grid& grid, int coarseness,
             bool backward);

    /// With `steady` it goes straight to the end.
    void start();
    void resume(CellValues values, const Json& cursor);
    Json cursor() const;

    const Grid& grid() const { return grid_; }
    /// The solver's own values, which is what `resume` takes.
    const CellValues& state() const { return state_; }
    /// The same, and for a density made nonnegative. Doing that to the state would add errors of first order.
    const CellValues& values() const { return backward_ ? state_ : density_; }
    double time() const { return t_; }
    Count steps() const { return steps_; }
    bool done() const { return t_ == problem_.sde.t_end; }
    /// The most that the edges of the box have held.
    const Edges& edges() const { return edges_; }

    /// One step, which ends at `stop` at the latest. With `most_change`, steps are kept short enough to
    /// change the density by about that much in L¹. Returns the change.
    double step(double stop, std::optional<double> most_change);

    /// The time, the mass, then the means, the variances and the observables, in the user's units.
    std::vector<double> record();
    /// At the end: numbers and lists of them, or a reason in place of one.
    Json figures();

private:
    void start_steady();
    void take_density(double mass);
    std::vector<double> observables();
    void add_exit_figures(Json& figures);
    CellValues data_density() const;

    const Communicator& comm_;
    const Problem& problem_;
    const GridSettings& settings_;
    Grid grid_;
    bool backward_;
    std::optional<int> fixed_steps_;
    std::vector<double> turns_;  // at which steps must end
    Kolmogorov equation_;
    CellValues state_;
    CellValues density_;
    std::vector<CellValues> observed_;  // each observable on the cells, kept unless it depends on time
    double t_ = 0;
    double dt_ = 0;
    Count steps_ = 0;
    double mass_ = 1;
    double negative_mass_ = 0;
    double time_inside_ = 0;
    Edges edges_;
};

}  // namespace driftback
