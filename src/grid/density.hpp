#pragma once

// What is read off a density on a grid. Every function is collective.

#include <array>
#include <vector>

#include "grid/grid.hpp"
#include "model/mixture.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// ∫ p
double mass_of(const Communicator& comm, const Grid& grid, const CellValues& p);
/// ∫ |p − q|
double distance_between(const Communicator& comm, const Grid& grid, const CellValues& p, const CellValues& q);
/// ∫ φ p. It is NaN if φ is not finite where p has any mass to speak of.
double integral_of(const Communicator& comm, const Grid& grid, const CellValues& phi, const CellValues& p);

/// Sets negative values to zero and scales the rest to this mass. Returns the negative mass that there was.
double make_nonnegative(const Communicator& comm, const Grid& grid, CellValues& p, double mass);

/// The integral of p over the other axes and each cell of one.
std::vector<std::vector<double>> marginals_of(const Communicator& comm, const Grid& grid,
                                              const CellValues& p);

/// Those of p over its mass.
struct GridMoments {
    std::vector<double> mean;
    Points covariance;
};
GridMoments moments_on(const Communicator& comm, const Grid& grid, const CellValues& p);

/// A number for the lower and the upper side of each axis.
using PerSide = std::array<std::array<double, 2>, most_grid_dimensions>;

/// For each side that is only the edge of the box: the mass that a fiftieth of the cells would hold at the
/// density there.
PerSide edge_masses(const Grid& grid, const std::vector<std::vector<double>>& marginals);

/// The density of x on these cells: each one's mass over its own volume. Not collective.
CellValues density_of_x(const Grid& grid, IdRange ids, CellValues p);

/// The law with a mode at each cell's centre, which has the variance of a uniform law on the cell. It takes
/// the values of all cells, and is not collective.
Mixture as_mixture(const Grid& grid, const std::vector<double>& all_cells);

}  // namespace driftback
