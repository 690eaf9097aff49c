#pragma once

#include <array>

#include "grid/grid.hpp"
#include "parallel/communicator.hpp"
#include "parallel/petsc.hpp"

namespace driftback::detail {

inline constexpr int ghosts = 4;

/// For each axis, the cells of each rank along it.
using Shares = std::vector<std::vector<PetscInt>>;

/// A grid as a DMDA, over as many ranks as it can keep busy. A rank's patch is its box of cells with `ghosts`
/// more on every side, stored with the last axis fastest. Those beyond a wall hold zeros.
class Mesh {
public:
    /// Collective over `world`, as are `scatter` and `gather`. The rest is for active ranks.
    Mesh(const Communicator& world, Grid grid);

    const Grid& grid() const { return grid_; }
    bool active() const { return active_; }
    const Communicator& comm() const { return comm_; }

    /// Into a vector of the DMDA, which is null on other ranks, and back.
    void scatter(const CellValues& values, Vec vector) const;
    CellValues gather(Vec vector) const;

    const Shares& shares() const { return shares_; }
    /// This rank's place among those along an axis.
    int coordinate(int axis) const;
    /// A DMDA over the same ranks, with the same axes periodic.
    OwnedDm make_array(const Shares& shares, int ghost_width) const;

    OwnedVec make_vector() const;
    Count own_cells() const;
    Count patch_cells() const { return stride_[0] * extent_[0]; }
    Count stride(int axis) const { return stride_[axis]; }
    int extent(int axis) const { return extent_[axis]; }
    /// The index along an axis of the patch's first cell. It may be negative.
    int origin(int axis) const { return origin_[axis]; }

    /// Fills a patch from the vector. Collective.
    void to_patch(Vec vector, std::vector<double>& patch) const;

    /// Calls `visit(place in the patch, place in the vector, length)` for each line of own cells along the
    /// last axis.
    template <class Visit>
    void for_lines(const Visit& visit) const {
        const int d = grid_.dimension();
        const Count length = extent_[d - 1] - 2 * ghosts;
        const int across = d == 3 ? extent_[1] - 2 * ghosts : 1;
        for (Count line = 0; line < own_cells() / length; ++line) {
            Count place = ghosts;
            if (d > 1) place += (ghosts + line / across) * stride_[0];
            if (d > 2) place += (ghosts + line % across) * stride_[1];
            visit(place, line * length, length);
        }
    }

    /// The index along an axis of a cell of the patch.
    int index_of(Count place, int axis) const {
        return origin_[axis] + static_cast<int>(place / stride_[axis] % extent_[axis]);
    }

private:
    void create_array(const std::array<int, most_grid_dimensions>& ranks);
    void create_scatter(const Communicator& world);
    /// Forward is from the values to the vector. In reverse PETSc writes to the values.
    void move(const double* values, Vec vector, ScatterMode mode) const;

    Grid grid_;
    bool active_;
    Communicator comm_;
    std::array<int, most_grid_dimensions> origin_{};
    std::array<int, most_grid_dimensions> extent_{};
    std::array<Count, most_grid_dimensions> stride_{};
    Shares shares_;
    OwnedDm array_;
    OwnedVec patch_;  // these three have no storage of their own
    OwnedVec by_box_;
    OwnedVec by_id_;
    OwnedScatter scatter_;
    Count owned_ids_;
};

}  // namespace driftback::detail
