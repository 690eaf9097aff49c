#pragma once

#include "grid/density.hpp"
#include "grid/landmarks.hpp"
#include "grid/scouts.hpp"

namespace driftback {

/// Chooses the sides that the deck leaves out, and grades the cells between them. It does not communicate,
/// and every rank comes to the same. Its grids have no cells yet.
class BoxChooser {
public:
    explicit BoxChooser(const GridProblem& problem);

    /// One that holds the trial particles.
    Grid first();
    Grid between(const std::vector<Interval>& sides);

    /// With each chosen side moved out by about so many of the grid's cells, if any can move. Its distance
    /// from the middle grows at most by the factor `most`.
    std::optional<Grid> widened(const Grid& grid, const PerSide& cells, double most);
    /// With those chosen sides moved in that are far from all of the mass, if there are any.
    std::optional<Grid> tightened(const Grid& grid, const std::vector<std::vector<double>>& marginals);

private:
    bool is_chosen(int axis, int high) const;

    const GridProblem& problem_;
    std::vector<Landmarks> landmarks_;
    std::vector<Walls> limits_;
    std::optional<std::vector<Reach>> reaches_;
};

std::vector<Interval> sides_of(const Grid& grid);

}  // namespace driftback
