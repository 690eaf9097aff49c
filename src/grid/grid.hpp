#pragma once

#include <vector>

#include "core/ids.hpp"
#include "model/domain.hpp"

namespace driftback {

inline constexpr int most_grid_dimensions = 3;
inline constexpr int fewest_cells = 8;

/// Equal cells between two walls. An `open` one is only the edge of the box: it reflects, but the mass should
/// not reach it.
struct GridAxis {
    int cells = 0;
    Wall lower;
    Wall upper;

    double width() const { return upper.at - lower.at; }
    double h() const { return width() / cells; }
    double centre(int index) const { return lower.at + (index + 0.5) * h(); }
    bool periodic() const { return lower.kind == Boundary::periodic; }
    Wall& side(int high) { return high != 0 ? upper : lower; }
    const Wall& side(int high) const { return high != 0 ? upper : lower; }
};

/// A cell's id counts with the last axis fastest. A function on the grid is a vector with a value for each
/// cell whose id the rank owns.
struct Grid {
    std::vector<GridAxis> axes;

    int dimension() const { return static_cast<int>(axes.size()); }
    Count cells() const { return stride(-1); }

    Count stride(int axis) const {
        Count product = 1;
        for (int a = axis + 1; a < dimension(); ++a) product *= axes[a].cells;
        return product;
    }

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

    /// The same box with half as many cells along each axis.
    Grid coarser() const {
        Grid grid = *this;
        for (GridAxis& axis : grid.axes) axis.cells = (axis.cells + 1) / 2;
        return grid;
    }
};

using CellValues = std::vector<double>;

}  // namespace driftback
