#pragma once

#include <algorithm>
#include <vector>

#include "core/ids.hpp"
#include "grid/axis.hpp"

namespace driftback {

inline constexpr int most_grid_dimensions = 3;
inline constexpr int fewest_cells = 8;

/// A cell's id counts with the last axis fastest. A function on the grid is a vector with a value for each
/// cell whose id the rank owns. A density is the cell's mass over the mean volume of a cell, so on graded
/// cells it is the density of the place and not of x.
struct Grid {
    std::vector<GridAxis> axes;

    int dimension() const { return static_cast<int>(axes.size()); }
    Count cells() const { return stride(-1); }

    Count stride(int axis) const {
        Count product = 1;
        for (int a = axis + 1; a < dimension(); ++a) product *= axes[a].cells;
        return product;
    }

    bool graded() const { return std::ranges::any_of(axes, &GridAxis::graded); }

    /// The mean.
    double cell_volume() const {
        double volume = 1;
        for (const GridAxis& axis : axes) volume *= axis.h();
        return volume;
    }

    /// Calls `visit(k, index)` for the k-th cell of `ids`, with its index along each axis.
    template <class Visit>
    void for_cells(IdRange ids, const Visit& visit) const {
        int index[most_grid_dimensions] = {};
        for (int a = 0; a < dimension(); ++a)
            index[a] = static_cast<int>(ids.first / stride(a) % axes[a].cells);
        for (Count k = 0; k < ids.count; ++k) {
            visit(k, static_cast<const int*>(index));
            for (int a = dimension() - 1; a >= 0 && ++index[a] == axes[a].cells; --a) index[a] = 0;
        }
    }

    std::vector<int> shape() const {
        std::vector<int> counts(axes.size());
        std::ranges::transform(axes, counts.begin(), &GridAxis::cells);
        return counts;
    }

    /// The same box and grading.
    Grid with_shape(const std::vector<int>& counts) const {
        Grid grid;
        for (int a = 0; a < dimension(); ++a) grid.axes.push_back(axes[a].with_cells(counts[a]));
        return grid;
    }
};

using CellValues = std::vector<double>;

}  // namespace driftback
