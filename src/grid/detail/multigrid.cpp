#include "grid/detail/multigrid.hpp"

#include <algorithm>
#include <numeric>

namespace driftback::detail {

/// Cells with one ghost on each side. Equations are summed over the cells that were merged, not averaged.
struct Multigrid::Level {
    Shares shares;
    int d = 0;
    std::array<int, 3> size = {1, 1, 1};  // the last of the three is the fastest, in any dimension
    std::array<Count, 3> stride{};
    std::array<int, 3> merged{};  // 1 along the axes whose pairs make the next level's cells
    std::array<std::vector<float>, 3> up, down;
    std::vector<float> volume, inverse;
    // In single precision the shift would be lost beside the rates of small cells.
    std::vector<double> diagonal;
    std::vector<double> x, b, line;
    // Only for smoothing by lines: the inverse pivots of the tridiagonal systems along each axis, and work
    // space.
    std::array<std::vector<double>, 3> pivots;
    std::vector<double> change;
    double fastest_rate = 0;
    bool transposed = false;
    OwnedDm array;  // only if there are ghosts to fill
    OwnedVec wrapper;

    Level(const Mesh& mesh, Shares all, bool is_transposed)
        : shares(std::move(all)), d(mesh.grid().dimension()), transposed(is_transposed) {
        Count cells = 1;
        for (int a = 2; a >= 3 - d; --a) {
            size[a] = static_cast<int>(shares[a + d - 3][mesh.coordinate(a + d - 3)]);
            stride[a] = std::exchange(cells, cells * (size[a] + 2));
        }
        for (int a = 3 - d; a < 3; ++a) up[a] = down[a] = std::vector<float>(cells);
        volume = inverse = up[2];
        diagonal = x = b = std::vector<double>(cells);
        line.resize(size[2]);
        if (mesh.comm().size() == 1 && std::ranges::none_of(mesh.grid().axes, &GridAxis::periodic)) return;
        array = mesh.make_array(shares, 1);
        petsc_check(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, cells, x.data(), wrapper.out()));
    }

    Count place(int i, int j, int k = 0) const { return (i + 1) * stride[0] + (j + 1) * stride[1] + k + 1; }

    template <class Visit>
    void for_lines(bool backward, const Visit& visit) const {
        for (int i = 0; i < size[0]; ++i) {
            for (int j = 0; j < size[1]; ++j)
                backward ? visit(size[0] - 1 - i, size[1] - 1 - j) : visit(i, j);
        }
    }

    void exchange() const {
        if (array == nullptr) return;
        petsc_check(DMLocalToLocalBegin(array, wrapper, INSERT_VALUES, wrapper));
        petsc_check(DMLocalToLocalEnd(array, wrapper, INSERT_VALUES, wrapper));
    }

    /// The weights of a cell's neighbours, at the place of the lower of the two.
    const float* from_below(int a) const { return (transposed ? down : up)[a].data(); }
    const float* from_above(int a) const { return (transposed ? up : down)[a].data(); }

    /// Leaves the residual of the line from `first` in `line`.
    void residual(Count first) {
        double* __restrict r = line.data();
        const double* own = x.data() + first;
        const int n = size[2];
        for (int k = 0; k < n; ++k) r[k] = b[first + k] - diagonal[first + k] * own[k];
        for (int a = 3 - d; a < 3; ++a) {
            const Count s = stride[a];
            const float* below = from_below(a) + first - s;
            const float* above = from_above(a) + first;
            for (int k = 0; k < n; ++k) r[k] += below[k] * own[k - s] + above[k] * own[k + s];
        }
    }

    /// The ghosts' pivots stay zero, which cuts each line at the end of the rank's cells.
    void factor_lines() {
        change.resize(x.size());
        for (int a = 3 - d; a < 3; ++a) {
            std::vector<double>& pivot = pivots[a];
            pivot.resize(x.size());
            for_lines(false, [&](int i, int j) {
                for (Count cell = place(i, j); cell < place(i, j, size[2]); ++cell) {
                    const Count below = cell - stride[a];
                    pivot[cell] = 1 / (diagonal[cell] - pivot[below] * up[a][below] * down[a][below]);
                }
            });
        }
    }

    /// Gauss–Seidel with whole lines along the last axis.
    void solve_last_lines(bool backward) {
        for_lines(backward, [&](int i, int j) {
            const Count first = place(i, j);
            residual(first);
            const double* pivot = pivots[2].data() + first;
            const float* below = from_below(2) + first - 1;
            const float* above = from_above(2) + first;
            double carried = 0;
            for (int k = 0; k < size[2]; ++k)
                line[k] = carried = line[k] * pivot[k] + below[k] * pivot[k] * carried;
            carried = 0;
            for (int k = size[2] - 1; k >= 0; --k)
                x[first + k] += carried = line[k] + above[k] * pivot[k] * carried;
        });
    }

    /// The lines along another axis that have one colour of a chequerboard. They are solved side by side.
    void solve_lines(int a, int colour) {
        const Count s = stride[a];
        const int n = size[2];
        for_lines(false, [&](int i, int j) {
            const Count first = place(i, j);
            residual(first);
            const double* pivot = pivots[a].data() + first;
            const float* below = from_below(a) + first - s;
            const double* earlier = change.data() + first - s;
            double* __restrict own = change.data() + first;
            for (int k = 0; k < n; ++k) own[k] = (line[k] + below[k] * earlier[k]) * pivot[k];
        });
        for_lines(true, [&](int i, int j) {
            const Count first = place(i, j);
            const double* pivot = pivots[a].data() + first;
            const float* above = from_above(a) + first;
            const double* later = change.data() + first + s;
            double* __restrict own = change.data() + first;
            double* __restrict values = x.data() + first;
            const int parity = (colour + (a == 0 ? j : i)) % 2;
            for (int k = 0; k < n; ++k) {
                own[k] += above[k] * pivot[k] * later[k];
                values[k] += k % 2 == parity ? own[k] : 0;
            }
        });
    }

    void smooth_by_lines(bool backward) {
        if (!backward) solve_last_lines(false);
        for (int a = 3 - d; a < 2; ++a) {
            for (const int colour : {0, 1}) solve_lines(a, colour);
        }
        if (backward) solve_last_lines(true);
    }

    /// Gauss–Seidel from line to line, and damped Jacobi within a line, which vectorises.
    void smooth_by_points(bool backward) {
        for_lines(backward, [&](int i, int j) {
            const Count first = place(i, j);
            residual(first);
            for (int k = 0; k < size[2]; ++k) x[first + k] += inverse[first + k] * line[k];
        });
    }

    double outflow(Count cell) const {
        double sum = 0;
        for (int a = 3 - d; a < 3; ++a) sum += static_cast<double>(up[a][cell]) + down[a][cell - stride[a]];
        return sum;
    }

    /// Calls `visit(place, index)` for each face of an axis, at the cell below it.
    template <class Visit>
    void for_faces(int a, const Visit& visit) const {
        for (int i = a == 0 ? -1 : 0; i < size[0]; ++i) {
            for (int j = a == 1 ? -1 : 0; j < size[1]; ++j) {
                for (int k = a == 2 ? -1 : 0; k < size[2]; ++k) visit(place(i, j, k), std::array{i, j, k});
            }
        }
    }
};

Multigrid::Multigrid(const Mesh& mesh, const Generator& generator) : mesh_(mesh), generator_(generator) {}

Multigrid::~Multigrid() = default;

void Multigrid::build(bool by_lines) {
    by_lines_ = by_lines;
    levels_.clear();
    Level& top = levels_.emplace_back(mesh_, mesh_.shares(), generator_.transposed());
    const int skipped = 3 - top.d;
    std::ranges::fill(top.volume, 1);
    for (int a = skipped; a < 3; ++a) {
        const Faces& faces = generator_.faces(a - skipped);
        top.for_faces(a, [&](Count place, std::array<int, 3> index) {
            Count from = 0;
            for (int c = skipped; c < 3; ++c) from += (index[c] + ghosts) * mesh_.stride(c - skipped);
            top.up[a][place] = static_cast<float>(faces.up[from]);
            top.down[a][place] = static_cast<float>(faces.down[from]);
        });
    }
    top.fastest_rate = mesh_.comm().reduced(generator_.fastest_rate(), MPI_MAX);
    shift_ = -1;
}

bool Multigrid::add_level() {
    Level& fine = levels_.back();
    const int skipped = 3 - fine.d;
    std::array<double, 3> strength{};
    for (int a = skipped; a < 3; ++a) {
        if (std::ranges::min(fine.shares[a - skipped]) < 3) continue;
        for (std::size_t i = 0; i < fine.x.size(); ++i) strength[a] += fine.up[a][i] + fine.down[a][i];
    }
    mesh_.comm().reduce(std::span<double>(strength), MPI_SUM);
    if (std::ranges::max(strength) == 0) return false;
    Shares shares = fine.shares;
    for (int a = skipped; a < 3; ++a) {
        fine.merged[a] = strength[a] > (by_lines_ ? 0 : std::ranges::max(strength) / 2.5) ? 1 : 0;
        for (PetscInt& share : shares[a - skipped]) share = (share + fine.merged[a]) >> fine.merged[a];
    }

    Level coarse(mesh_, shares, fine.transposed);
    const auto parent = [&](std::array<int, 3> index) {
        return coarse.place(index[0] >> fine.merged[0], index[1] >> fine.merged[1],
                            index[2] >> fine.merged[2]);
    };
    for (int a = skipped; a < 3; ++a) {
        fine.for_faces(a, [&](Count place, std::array<int, 3> index) {
            if (a == 2 && index[a] >= 0) coarse.volume[parent(index)] += fine.volume[place];
            if (fine.merged[a] == 1 && index[a] % 2 == 0 && index[a] < fine.size[a] - 1)
                return;  // within a pair
            // Centres that are twice as far apart have half of the diffusion between them, and the same
            // drift.
            const float lost = fine.merged[a] == 1 ? std::min(fine.up[a][place], fine.down[a][place]) / 2 : 0;
            coarse.up[a][parent(index)] += fine.up[a][place] - lost;
            coarse.down[a][parent(index)] += fine.down[a][place] - lost;
        });
    }
    coarse.for_lines(false, [&](int i, int j) {
        for (Count cell = coarse.place(i, j); cell < coarse.place(i, j, coarse.size[2]); ++cell) {
            coarse.fastest_rate = std::max(coarse.fastest_rate, coarse.outflow(cell) / coarse.volume[cell]);
        }
    });
    coarse.fastest_rate = mesh_.comm().reduced(coarse.fastest_rate, MPI_MAX);
    levels_.push_back(std::move(coarse));
    return true;
}

void Multigrid::set_shift(double shift) {
    constexpr double damping = 0.9;
    if (std::abs(shift - shift_) < 1e-9 * shift) return;
    shift_ = shift;
    for (used_ = 1; levels_[used_ - 1].fastest_rate > 2 * shift && (used_ < levels_.size() || add_level());)
        ++used_;
    for (Level& level : std::span(levels_).first(used_)) {
        level.for_lines(false, [&](int i, int j) {
            for (Count cell = level.place(i, j); cell < level.place(i, j, level.size[2]); ++cell) {
                level.diagonal[cell] = shift * level.volume[cell] + level.outflow(cell);
                level.inverse[cell] = static_cast<float>(damping) / static_cast<float>(level.diagonal[cell]);
            }
        });
        if (by_lines_) level.factor_lines();
    }
}

void Multigrid::cycle(std::size_t depth) {
    Level& level = levels_[depth];
    std::ranges::fill(level.x, 0);
    by_lines_ ? level.smooth_by_lines(false) : level.smooth_by_points(false);
    level.exchange();
    if (depth + 1 < used_) {
        Level& next = levels_[depth + 1];
        const auto [di, dj, dk] = level.merged;
        std::ranges::fill(next.b, 0);
        const int pairs = dk == 1 ? level.size[2] / 2 : 0;
        level.for_lines(false, [&](int i, int j) {
            level.residual(level.place(i, j));
            double* sums = next.b.data() + next.place(i >> di, j >> dj);
            const double* r = level.line.data();
            for (int k = 0; k < pairs; ++k) sums[k] += r[2 * k] + r[2 * k + 1];
            for (int k = 2 * pairs; k < level.size[2]; ++k) sums[k - pairs] += r[k];
        });
        cycle(depth + 1);
        level.for_lines(false, [&](int i, int j) {
            const double* change = next.x.data() + next.place(i >> di, j >> dj);
            double* x = level.x.data() + level.place(i, j);
            for (int k = 0; k < pairs; ++k) {
                x[2 * k] += change[k];
                x[2 * k + 1] += change[k];
            }
            for (int k = 2 * pairs; k < level.size[2]; ++k) x[k] += change[k - pairs];
        });
        level.exchange();
    }
    if (by_lines_) return level.smooth_by_lines(true);
    level.smooth_by_points(true);
    level.exchange();
    level.smooth_by_points(false);
}

void Multigrid::apply(Vec in, Vec out) {
    Level& top = levels_[0];
    const auto own = [&](int i, int j) { return (Count{i} * top.size[1] + j) * top.size[2]; };
    const ReadEntries right_side(in);
    top.for_lines(false, [&](int i, int j) {
        std::copy_n(right_side.data() + own(i, j), top.size[2], &top.b[top.place(i, j)]);
    });
    cycle(0);
    const Entries entries(out);
    top.for_lines(false, [&](int i, int j) {
        std::copy_n(&top.x[top.place(i, j)], top.size[2], entries.data() + own(i, j));
    });
}

}  // namespace driftback::detail
