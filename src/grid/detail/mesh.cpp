#include "grid/detail/mesh.hpp"

#include <petscdmda.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace driftback::detail {
namespace {

using Split = std::array<int, most_grid_dimensions>;

constexpr Count fewest_cells_per_rank = 512;

/// The ranks along each axis: as many as there are, then the split with the least surface.
Split split_of(const Grid& grid, int ranks) {
    const auto most = [&](int a, Count left) {
        return a < grid.dimension() ? static_cast<int>(std::min<Count>(left, grid.axes[a].cells / ghosts))
                                    : 1;
    };
    const auto merit = [&](const Split& split) {
        double surface = 0;
        for (int a = 0; a < grid.dimension(); ++a) surface += 1.0 * split[a] / grid.axes[a].cells;
        return std::pair(split[0] * split[1] * split[2], -surface);
    };
    // A line is solved by elimination, which more ranks would not speed up.
    const Count usable =
        grid.dimension() == 1 ? 1 : std::clamp<Count>(grid.cells() / fewest_cells_per_rank, 1, ranks);
    Split best = {1, 1, 1};
    for (int i = most(0, usable); i > 0; --i) {
        for (int j = most(1, usable / i); j > 0; --j) {
            const Split split = {i, j, most(2, usable / i / j)};
            if (merit(split) > merit(best)) best = split;
        }
    }
    return best;
}

bool is_active(const Communicator& world, const Grid& grid) {
    const Split split = split_of(grid, world.size());
    return world.rank() < split[0] * split[1] * split[2];
}

}  // namespace

Mesh::Mesh(const Communicator& world, Grid grid)
    : grid_(std::move(grid)),
      active_(is_active(world, grid_)),
      comm_(world.split(active_ ? 0 : 1)),
      owned_ids_(world.owned(grid_.cells()).count) {
    world.in_groups([&] {
        if (active_) create_array(split_of(grid_, world.size()));
    });
    create_scatter(world);
}

int Mesh::coordinate(int axis) const {
    int rank = comm_.rank();
    for (int a = grid_.dimension() - 1; a > axis; --a) rank /= static_cast<int>(shares_[a].size());
    return rank % static_cast<int>(shares_[axis].size());
}

OwnedDm Mesh::make_array(const Shares& shares, int ghost_width) const {
    // The DMDA's first axis is its fastest.
    const int d = grid_.dimension();
    std::array<PetscInt, 3> sizes = {1, 1, 1};
    std::array<PetscInt, 3> parts = {1, 1, 1};
    std::array<const PetscInt*, 3> ranges{};
    std::array<DMBoundaryType, 3> kinds = {DM_BOUNDARY_NONE, DM_BOUNDARY_NONE, DM_BOUNDARY_NONE};
    for (int a = 0; a < d; ++a) {
        sizes[d - 1 - a] = std::accumulate(shares[a].begin(), shares[a].end(), PetscInt{0});
        parts[d - 1 - a] = static_cast<PetscInt>(shares[a].size());
        ranges[d - 1 - a] = shares[a].data();
        kinds[d - 1 - a] = grid_.axes[a].periodic() ? DM_BOUNDARY_PERIODIC : DM_BOUNDARY_GHOSTED;
    }
    OwnedDm array;
    petsc_check(DMDACreate(comm_.handle(), array.out()));
    petsc_check(DMSetDimension(array, d));
    petsc_check(DMDASetSizes(array, sizes[0], sizes[1], sizes[2]));
    petsc_check(
        DMDASetNumProcs(array, parts[0], d > 1 ? parts[1] : PETSC_DECIDE, d > 2 ? parts[2] : PETSC_DECIDE));
    petsc_check(DMDASetOwnershipRanges(array, ranges[0], ranges[1], ranges[2]));
    petsc_check(DMDASetBoundaryType(array, kinds[0], kinds[1], kinds[2]));
    petsc_check(DMDASetDof(array, 1));
    petsc_check(DMDASetStencilType(array, DMDA_STENCIL_BOX));
    petsc_check(DMDASetStencilWidth(array, ghost_width));
    petsc_check(DMSetUp(array));
    return array;
}

void Mesh::create_array(const Split& ranks) {
    const int d = grid_.dimension();
    shares_.resize(d);
    for (int a = d - 1; a >= 0; --a) {
        for (int part = 0; part < ranks[a]; ++part)
            shares_[a].push_back(even_part(grid_.axes[a].cells, part, ranks[a]).count);
        const IdRange mine = even_part(grid_.axes[a].cells, coordinate(a), ranks[a]);
        origin_[a] = static_cast<int>(mine.first) - ghosts;
        extent_[a] = static_cast<int>(mine.count) + 2 * ghosts;
        stride_[a] = a == d - 1 ? 1 : stride_[a + 1] * extent_[a + 1];
    }
    array_ = make_array(shares_, ghosts);
    petsc_check(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, patch_cells(), nullptr, patch_.out()));
}

void Mesh::create_scatter(const Communicator& world) {
    std::vector<PetscInt> ids;
    if (active_) {
        for_lines([&](Count place, Count, Count length) {
            Count first = 0;
            for (int a = 0; a < grid_.dimension(); ++a) first += index_of(place, a) * grid_.stride(a);
            for (Count k = 0; k < length; ++k) ids.push_back(first + k);
        });
    }
    petsc_check(VecCreateMPIWithArray(world.handle(), 1, owned_ids_, PETSC_DECIDE, nullptr, by_id_.out()));
    petsc_check(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, std::ssize(ids), nullptr, by_box_.out()));
    OwnedIs wanted;
    petsc_check(
        ISCreateGeneral(PETSC_COMM_SELF, std::ssize(ids), ids.data(), PETSC_COPY_VALUES, wanted.out()));
    petsc_check(VecScatterCreate(by_id_, wanted, by_box_, nullptr, scatter_.out()));
}

void Mesh::move(const double* values, Vec vector, ScatterMode mode) const {
    const Entries entries(vector);
    petsc_check(VecPlaceArray(by_id_, values));
    petsc_check(VecPlaceArray(by_box_, entries.data()));
    Vec from = mode == SCATTER_FORWARD ? by_id_ : by_box_;
    Vec to = mode == SCATTER_FORWARD ? by_box_ : by_id_;
    petsc_check(VecScatterBegin(scatter_, from, to, INSERT_VALUES, mode));
    petsc_check(VecScatterEnd(scatter_, from, to, INSERT_VALUES, mode));
    petsc_check(VecResetArray(by_id_));
    petsc_check(VecResetArray(by_box_));
}

void Mesh::scatter(const CellValues& values, Vec vector) const {
    move(values.data(), vector, SCATTER_FORWARD);
}

CellValues Mesh::gather(Vec vector) const {
    CellValues values(owned_ids_);
    move(values.data(), vector, SCATTER_REVERSE);
    return values;
}

OwnedVec Mesh::make_vector() const {
    OwnedVec vector;
    if (active_) petsc_check(DMCreateGlobalVector(array_, vector.out()));
    return vector;
}

Count Mesh::own_cells() const {
    Count cells = 1;
    for (int a = 0; a < grid_.dimension(); ++a) cells *= extent_[a] - 2 * ghosts;
    return cells;
}

void Mesh::to_patch(Vec vector, std::vector<double>& patch) const {
    patch.resize(patch_cells());
    petsc_check(VecPlaceArray(patch_, patch.data()));
    petsc_check(DMGlobalToLocal(array_, vector, INSERT_VALUES, patch_));
    petsc_check(VecResetArray(patch_));
}

}  // namespace driftback::detail
