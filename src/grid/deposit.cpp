#include "grid/deposit.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/interrupt.hpp"

namespace driftback {
namespace {

constexpr double reach = 7;  // standard deviations
using Vector = std::array<double, most_grid_dimensions>;

/// A mode in units of cells, in which cell i has its centre at i. Absent axes are zero.
struct Mode {
    Vector mean{};
    std::array<Vector, most_grid_dimensions> spans{};  // a standard deviation along each principal axis
    std::array<Vector, most_grid_dimensions>
        duals{};  // their inverse: offset · duals[j] is a standard normal
    double peak = 1;

    Mode(const Mixture& law, Count k, const Grid& grid) {
        const int d = law.dimension();
        const Count shape = law.shape_of(k);
        for (int j = 0; j < d; ++j) {
            const double deviation = std::sqrt(law.variances[shape][j]);
            mean[j] = (law.means[k][j] - grid.axes[j].centre(0)) / grid.axes[j].h();
            peak *= grid.axes[j].h() / deviation / std::sqrt(2 * std::numbers::pi);
            for (int a = 0; a < d; ++a) {
                const double along = law.rotated() ? law.axes[shape * d + j][a] : (a == j ? 1 : 0);
                spans[j][a] = along * deviation / grid.axes[a].h();
                duals[j][a] = along / deviation * grid.axes[a].h();
            }
        }
    }

    /// Whether it is over a cell wide in every direction. Sampling then keeps the mass and the mean to 10⁻⁸.
    bool resolved() const {
        for (const Vector& one : duals) {
            double bound = 0;  // Gershgorin's, on the precision
            for (const Vector& other : duals)
                bound += std::abs(one[0] * other[0] + one[1] * other[1] + one[2] * other[2]);
            if (!(bound <= 1)) return false;
        }
        return true;
    }
};

/// The cell that a place on the endless lattice folds into, and whether it lies beyond an absorbing wall.
std::pair<int, bool> fold_index(const GridAxis& axis, double place) {
    const double period = (axis.periodic() ? 1.0 : 2.0) * axis.cells;
    const auto within = static_cast<int>(place - period * std::floor(place / period));
    const bool lost = (place < 0 && axis.lower.kind == Boundary::absorbing) ||
                      (place >= axis.cells && axis.upper.kind == Boundary::absorbing);
    return {within < axis.cells ? within : 2 * axis.cells - 1 - within, lost};
}

class Depositor {
public:
    Depositor(const Grid& grid, IdRange ids)
        : grid_(grid), ids_(ids), density_(ids.count), per_volume_(1 / grid.cell_volume()) {}

    CellValues result() && { return std::move(density_); }

    void sample(const Mode& mode, double weight) {
        std::array<std::vector<std::pair<double, Count>>, most_grid_dimensions>
            places;  // offset, and part of the id
        for (int a = 0; a < most_grid_dimensions; ++a) {
            if (a >= grid_.dimension()) {
                places[a] = {{0, 0}};
                continue;
            }
            const double half = reach * std::hypot(mode.spans[0][a], mode.spans[1][a], mode.spans[2][a]);
            for (Count k = 0; k <= static_cast<Count>(2 * half); ++k) {
                const double place = std::ceil(mode.mean[a] - half) + static_cast<double>(k);
                const auto [index, lost] = fold_index(grid_.axes[a], place);
                const IdRange slab{index * grid_.stride(a), grid_.stride(a)};
                if (!lost && (a > 0 || slab.overlap(ids_).count > 0))
                    places[a].emplace_back(place - mode.mean[a], slab.first);
            }
        }
        for (const auto& [x, i] : places[0]) {
            for (const auto& [y, j] : places[1]) {
                for (const auto& [z, k] : places[2]) {
                    double square = 0;
                    for (const Vector& dual : mode.duals)
                        square += std::pow(x * dual[0] + y * dual[1] + z * dual[2], 2);
                    add(i + j + k, weight * mode.peak * std::exp(-square / 2));
                }
            }
        }
    }

    /// Points along the principal axes from `j` on, under a cell apart.
    void scatter(const Mode& mode, int j, Vector at, double weight) {
        if (j == grid_.dimension()) return share(at, 0, 0, weight);
        Vector span = mode.spans[j];
        const double whole = std::hypot(span[0], span[1], span[2]);
        if (whole <= 0.5) return scatter(mode, j + 1, at, weight);
        const double length = std::sqrt(whole * whole - 0.25);  // sharing adds the rest
        for (double& part : span) part *= length / whole;
        const bool thin = length < 0.5;
        const double spacing = thin ? std::sqrt(3.0) : 0.5 / length;
        const int count = thin ? 1 : static_cast<int>(reach / spacing);
        for (int k = -count; k <= count; ++k) {
            const double z = k * spacing;
            const double part = thin ? (k == 0 ? 4 : 1) / 6.0
                                     : spacing * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
            scatter(mode, j + 1, {at[0] + z * span[0], at[1] + z * span[1], at[2] + z * span[2]},
                    weight * part);
        }
    }

private:
    /// Among the three nearest centres of each axis from `a` on, by a quadratic spline. Unlike sharing
    /// between two, that adds the same variance wherever the point lies, so the error falls evenly with the
    /// cells. Across an absorbing wall the image is negative.
    void share(const Vector& at, int a, Count id, double weight) {
        if (a == grid_.dimension()) return add(id, weight);
        if (fold_index(grid_.axes[a], at[a] + 0.5).second) return;
        const double nearest = std::round(at[a]);
        const double offset = at[a] - nearest;
        for (const int side : {-1, 0, 1}) {
            const auto [index, lost] = fold_index(grid_.axes[a], nearest + side);
            const double part = side == 0 ? 0.75 - offset * offset : std::pow(0.5 + side * offset, 2) / 2;
            share(at, a + 1, id + index * grid_.stride(a), (lost ? -weight : weight) * part);
        }
    }

    void add(Count id, double mass) {
        if (id >= ids_.first && id < ids_.end()) density_[id - ids_.first] += mass * per_volume_;
    }

    const Grid& grid_;
    IdRange ids_;
    CellValues density_;
    double per_volume_;
};

}  // namespace

CellValues deposit(const Mixture& law, const Grid& grid, IdRange ids) {
    Depositor depositor(grid, ids);
    for (Count k = 0; k < law.modes(); ++k) {
        check_stop();
        const Mode mode(law, k, grid);
        if (mode.resolved()) {
            depositor.sample(mode, law.weights[k]);
        } else {
            depositor.scatter(mode, 0, mode.mean, law.weights[k]);
        }
    }
    return std::move(depositor).result();
}

bool is_unresolved(const Mixture& law, const Grid& grid) {
    for (Count shape = 0; shape < law.variances.size(); ++shape) {
        if (!Mode(law, shape, grid).resolved()) return true;
    }
    return false;
}

}  // namespace driftback
