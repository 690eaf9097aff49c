#pragma once

#include <array>
#include <memory>
#include <vector>

#include "model/domain.hpp"

namespace driftback {

/// Adds weight / √((x − at)² + width²) to the density of cells. So they grow geometrically away from it.
struct Focus {
    double at;
    double width;  // 0 at a singular wall
    double weight;
};

/// Cells shrink geometrically toward a singular wall, and the last one lumps all that is nearer than
/// depth / cells^order.
struct Lump {
    double depth = 0;  // 0 at any other wall
    double order = 0;
    double mass_power = 1;  // the mass within a depth goes like the depth to this power
    /// How its mass comes back: at a rate that `mass_power` gives at every time and all along the wall; as
    /// the cells beside it suggest; or only as fast as the drift pushes it off the wall.
    enum class Release { uniform, local, sticky };
    Release release = Release::local;
};

/// How the cells of an axis are spaced, whatever their number. With nothing here they are equal.
struct Grading {
    std::vector<Focus> foci = {};
    std::vector<double> breaks = {};  // jumps and kinks of the coefficients, on which faces lie; rising
    std::array<Lump, 2> lumps = {};
    bool rough = false;  // whether the coefficients may jump or be singular along the axis
};

/// Cells between two walls. An `open` one is only the edge of the box: it reflects, but the mass should not
/// reach it. A *place* counts cells from the lower wall, so cell i lies between places i and i + 1, and x is
/// a smooth function of the place between breaks.
struct GridAxis {
    int cells = 0;
    Wall lower = {};
    Wall upper = {};
    /// Whether the variable is nonnegative, and data below the lower wall count as on it.
    bool truncates = false;
    Grading grading = {};
    struct Layout;
    std::shared_ptr<const Layout> layout = {};  // made by `with_cells`; none for equal cells

    GridAxis with_cells(int count) const;
    /// Without so many cells at each open side. The rest stay as they are.
    GridAxis trimmed(int count) const;

    double width() const { return upper.at - lower.at; }
    /// The mean size of a cell.
    double h() const { return width() / cells; }
    bool graded() const { return layout != nullptr; }
    bool periodic() const { return lower.kind == Boundary::periodic; }
    bool singular(int high) const { return grading.lumps[high].depth > 0; }
    bool lumps(int index) const { return (index == 0 && singular(0)) || (index == cells - 1 && singular(1)); }
    Wall& side(int high) { return high != 0 ? upper : lower; }
    const Wall& side(int high) const { return high != 0 ? upper : lower; }

    /// The depth below which rounding would blur the distance from a singular wall.
    double least_lump(int high) const;

    /// x at the place index + ½.
    double centre(int index) const;
    /// The lower bound of a cell, or the upper wall.
    double face(int index) const;
    double extent(int index) const;
    /// The derivative of x by the place at a centre, and that of its logarithm.
    double size(int index) const;
    double bend(int index) const;

    /// These two are for points between the walls.
    double at(double place) const;
    double place_of(double x) const;
    /// The nearest, for a point beyond a wall.
    int cell_of(double x) const;
};

}  // namespace driftback
