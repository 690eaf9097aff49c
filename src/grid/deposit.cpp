#include "grid/deposit.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/interrupt.hpp"

namespace driftback {
namespace {

constexpr double mode_reach = 7;  // standard deviations
using Vector = std::array<double, most_grid_dimensions>;

/// An axis continued without end by its images in the walls. On it cell i has its centre at the place i.
struct Lattice {
    const GridAxis& axis;

    struct Image {
        int index;
        bool lost;  // beyond an absorbing wall
        double centre;
    };

    double laps() const { return axis.periodic() ? 1 : 2; }

    Image image(double place) const {
        const double turns = std::floor(place / (laps() * axis.cells));
        const auto within = static_cast<int>(place - turns * laps() * axis.cells);
        const int index = within < axis.cells ? within : 2 * axis.cells - 1 - within;
        const double centre =
            within < axis.cells ? axis.centre(index) : 2 * axis.upper.at - axis.centre(index);
        const bool lost = (place < 0 && axis.lower.kind == Boundary::absorbing) ||
                          (place >= axis.cells && axis.upper.kind == Boundary::absorbing);
        // The plain image in the lower wall keeps the digits of a cell that is tiny beside the box.
        const bool below = turns == -1 && within >= axis.cells;
        return {index, lost,
                below ? 2 * axis.lower.at - axis.centre(index) : centre + turns * laps() * axis.width()};
    }

    double place_of(double x) const {
        const double turns = std::floor((x - axis.lower.at) / (laps() * axis.width()));
        const double within = x - turns * laps() * axis.width();
        const double place = within <= axis.upper.at
                                 ? axis.place_of(within)
                                 : 2 * axis.cells - axis.place_of(2 * axis.upper.at - within);
        return place + turns * laps() * axis.cells - 0.5;
    }

    double size_near(double x) const { return axis.size(image(std::round(place_of(x))).index); }
};

/// A mode about its mean. Absent axes are zero.
struct Mode {
    Vector mean{};
    std::array<Vector, most_grid_dimensions> spans{};  // a standard deviation along each principal axis
    std::array<Vector, most_grid_dimensions> duals{};  // offset · duals[j] is a standard normal
    Vector coarsest = {1, 1, 1};                       // of the cells that it covers
    Vector typical = {1, 1, 1};
    double peak = 1;

    Mode(const Mixture& law, Count k, const Grid& grid) {
        const int d = law.dimension();
        const Count shape = law.shape_of(k);
        for (int j = 0; j < d; ++j) {
            const double deviation = std::sqrt(law.variances[shape][j]);
            mean[j] = law.means[k][j];
            peak /= deviation * std::sqrt(2 * std::numbers::pi);
            for (int a = 0; a < d; ++a) {
                const double along = law.rotated() ? law.axes[shape * d + j][a] : (a == j ? 1 : 0);
                spans[j][a] = along * deviation;
                duals[j][a] = along / deviation;
            }
        }
        for (int a = 0; a < d; ++a) {
            const Lattice lattice{grid.axes[a]};
            const double own = lattice.size_near(mean[a]);
            coarsest[a] = std::max({own, lattice.size_near(mean[a] - 3 * deviation_along(a)),
                                    lattice.size_near(mean[a] + 3 * deviation_along(a))});
            typical[a] = std::max(own, coarsest[a] / 8);
        }
    }

    double deviation_along(int a) const { return std::hypot(spans[0][a], spans[1][a], spans[2][a]); }

    /// Whether it is over a cell wide in every direction. Sampling then keeps the mass and the mean to 10⁻⁸.
    bool resolved() const {
        for (const Vector& one : duals) {
            double bound = 0;  // Gershgorin's, on the precision
            for (const Vector& other : duals) {
                double product = 0;
                for (int a = 0; a < most_grid_dimensions; ++a)
                    product += one[a] * other[a] * coarsest[a] * coarsest[a];
                bound += std::abs(product);
            }
            if (!(bound <= 1)) return false;
        }
        return true;
    }
};

/// The quadratic spline's weights on the three nearest centres. Unlike sharing between two, that adds the
/// same variance wherever the point lies, so the error falls evenly with the cells.
std::array<std::pair<Lattice::Image, double>, 3> spline_at(const Lattice& lattice, double x) {
    std::array<std::pair<Lattice::Image, double>, 3> shares;
    double place = lattice.place_of(x);
    // On graded cells, Newton's method finds the place at which the spline has the mean x.
    for (int round = 0; round < (lattice.axis.graded() ? 6 : 1); ++round) {
        const double nearest = std::round(place);
        const double offset = place - nearest;
        double miss = 0;
        double slope = 0;
        for (const int side : {-1, 0, 1}) {
            auto& [image, part] = shares[side + 1];
            image = lattice.image(nearest + side);
            part = side == 0 ? 0.75 - offset * offset : std::pow(0.5 + side * offset, 2) / 2;
            miss += part * (image.centre - x);
            slope += (side == 0 ? -2 * offset : side * 0.5 + offset) * (image.centre - x);
        }
        place -= std::clamp(miss / slope, -1.0, 1.0);
    }
    return shares;
}

class Depositor {
public:
    Depositor(const Grid& grid, IdRange ids)
        : grid_(grid), ids_(ids), density_(ids.count), per_volume_(1 / grid.cell_volume()) {}

    CellValues result() && { return std::move(density_); }

    void sample(const Mode& mode, double weight) {
        std::array<std::vector<Site>, most_grid_dimensions> sites;
        for (int a = 0; a < most_grid_dimensions; ++a)
            sites[a] = a < grid_.dimension() ? sites_of(mode, a) : std::vector<Site>{{0, 1, 0}};
        for (const auto& [x, dx, i] : sites[0]) {
            for (const auto& [y, dy, j] : sites[1]) {
                for (const auto& [z, dz, k] : sites[2]) {
                    double square = 0;
                    for (const Vector& dual : mode.duals)
                        square += std::pow(x * dual[0] + y * dual[1] + z * dual[2], 2);
                    add(i + j + k, weight * mode.peak * dx * dy * dz * std::exp(-square / 2));
                }
            }
        }
    }

    /// Points along the principal axes from `j` on, under a cell apart.
    void scatter(const Mode& mode, int j, Vector at, double weight) {
        if (j == grid_.dimension()) return share(at, 0, 0, weight);
        Vector span = mode.spans[j];
        const double whole =
            std::hypot(span[0] / mode.typical[0], span[1] / mode.typical[1], span[2] / mode.typical[2]);
        if (whole <= 0.5) return scatter(mode, j + 1, at, weight);
        const double length = std::sqrt(whole * whole - 0.25);  // sharing adds the rest
        for (double& part : span) part *= length / whole;
        const bool thin = length < 0.5;
        const double spacing = thin ? std::sqrt(3.0) : 0.5 / length;
        const int count = thin ? 1 : static_cast<int>(mode_reach / spacing);
        for (int k = -count; k <= count; ++k) {
            const double z = k * spacing;
            const double part = thin ? (k == 0 ? 4 : 1) / 6.0
                                     : spacing * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
            scatter(mode, j + 1, {at[0] + z * span[0], at[1] + z * span[1], at[2] + z * span[2]},
                    weight * part);
        }
    }

private:
    struct Site {
        double offset;  // from the mean
        double length;
        Count id;  // this axis's part of it
    };

    std::vector<Site> sites_of(const Mode& mode, int a) const {
        const GridAxis& axis = grid_.axes[a];
        const Lattice lattice{axis};
        const double half = mode_reach * mode.deviation_along(a);
        const double first = std::ceil(lattice.place_of(mode.mean[a] - half));
        const auto count = static_cast<Count>(lattice.place_of(mode.mean[a] + half) - first) + 1;
        std::vector<Site> sites;
        for (Count k = 0; k < count; ++k) {
            const double place = first + static_cast<double>(k);
            const auto [index, lost, centre] = lattice.image(place);
            const IdRange slab{(axis.truncates && place < 0 ? 0 : index) * grid_.stride(a), grid_.stride(a)};
            if (!lost && (a > 0 || slab.overlap(ids_).count > 0))
                sites.push_back({centre - mode.mean[a],
                                 axis.lumps(index) ? axis.extent(index) : axis.size(index), slab.first});
        }
        return sites;
    }

    /// Among the nearest centres of each axis from `a` on. Across an absorbing wall the image is negative.
    void share(const Vector& at, int a, Count id, double weight) {
        if (a == grid_.dimension()) return add(id, weight);
        const GridAxis& axis = grid_.axes[a];
        const double x = axis.truncates ? std::max(at[a], axis.lower.at) : at[a];
        if ((x < axis.lower.at && axis.lower.kind == Boundary::absorbing) ||
            (x > axis.upper.at && axis.upper.kind == Boundary::absorbing))
            return;
        for (const auto& [image, part] : spline_at({axis}, x))
            share(at, a + 1, id + image.index * grid_.stride(a), (image.lost ? -weight : weight) * part);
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
    for (Count shape = 0; shape < (grid.graded() ? law.modes() : law.variances.size()); ++shape) {
        if (!Mode(law, shape, grid).resolved()) return true;
    }
    return false;
}

}  // namespace driftback
