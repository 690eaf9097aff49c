#include "grid/box.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "dynamics/integrator.hpp"
#include "dynamics/step.hpp"
#include "formula/tape.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

constexpr Count scouts = 2048;
constexpr int looks = 40;
/// The extremes of so many lie about 3.5 standard deviations out. The box goes this much farther, to 5.6.
constexpr double margin = 0.6;

struct Extent {
    std::array<double, 2> seen = {INFINITY, -INFINITY};
    std::array<double, 2> padded = {INFINITY, -INFINITY};
};

void look(const Points& x, std::vector<Extent>& extents) {
    for (int a = 0; a < x.dimension; ++a) {
        std::vector<double> column = x.columns(a, 1);
        const auto [low, high] = std::ranges::minmax(column);
        std::ranges::nth_element(column, column.begin() + x.size() / 2);
        const double median = column[x.size() / 2];
        Extent& e = extents[a];
        e.seen = {std::min(e.seen[0], low), std::max(e.seen[1], high)};
        e.padded = {std::min(e.padded[0], low - margin * (median - low)),
                    std::max(e.padded[1], high + margin * (high - median))};
    }
}

/// Returns whether the particles stayed finite.
bool scout(const Grid& wanted, const Sde& sde, const Mixture& data, int steps, std::vector<Extent>& extents) {
    Dynamics dynamics{sde, even_times(0, sde.t_end, steps)};
    for (const GridAxis& axis : wanted.axes) dynamics.domain.axes.push_back({axis.lower, axis.upper});
    const IdRange ids{0, scouts};
    State state;
    draw(data, {0, Purpose::start_check}, ids,
         state.try_emplace("x", "x", Scalar::float64, scouts, sde.dimension(), ids).first->second);
    const Particles particles = Particles::in(state, "x", dynamics);
    Integrator integrator(dynamics, Scalar::float64);
    integrator.start(particles, ids);
    std::vector<Extent> found = extents;
    look(particles.position->points(ids), found);
    for (int from = 0; from < steps; from += steps / looks) {
        check_stop();
        if (integrator.advance(particles, ids, from, from + steps / looks)) return false;
        look(particles.position->points(ids), found);
    }
    extents = found;
    return true;
}

std::vector<Extent> extents_of(const Grid& wanted, Sde sde, const Mixture& data, bool steady) {
    std::vector<Extent> extents(sde.dimension());
    const auto run = [&] {
        for (int steps = 10 * looks; steps < 250'000; steps *= 8) {
            if (scout(wanted, sde, data, steps, extents)) return true;
        }
        return false;
    };
    if (!run())
        throw RunError(
            "fokker_planck: no box can be chosen, because trial particles do not stay finite. Set "
            "fokker_planck.lower and upper");
    for (Count k = 0; k < data.modes(); ++k) {  // a light mode may have had no particle
        for (int a = 0; a < sde.dimension(); ++a)
            extents[a].padded = {std::min(extents[a].padded[0], data.means[k][a]),
                                 std::max(extents[a].padded[1], data.means[k][a])};
    }
    if (!steady) return extents;
    sde.t_end *= 20;
    for (Column& column : sde.noise) {
        // Noise that depends on the state changes more than the temperature.
        if (is_additive(sde)) column.entries = plus(column.entries, 2, column.entries);
    }
    run();
    return extents;
}

/// The drift and the variance of a component, where it has a given value and the others their means.
class AxisProbe {
public:
    AxisProbe(const Sde& sde, const Mixture& data, int axis)
        : tape_(Exprs{ito_drift(sde)[axis], covariance_row(sde, axis)[axis]}),
          x_(data.mean()),
          axis_(axis),
          t_(sde.t_end / 2),
          varies_(covariance_row(sde, axis)[axis].rank() == Rank::varying) {}

    bool is_natural_wall(double at, int high) {
        x_[axis_] = at;
        const std::span<const double> values = tape_(x_, {t_});
        const double outward = high != 0 ? values[0] : -values[0];
        return !std::isfinite(values[0] + values[1]) || (varies_ && values[1] == 0 && outward <= 0);
    }

private:
    Tape tape_;
    std::vector<double> x_;
    int axis_;
    double t_;
    bool varies_;
};

bool is_chosen(const Grid& grid, const Grid& wanted, int a, int high) {
    return std::isinf(wanted.axes[a].side(high).at) && grid.axes[a].side(high).kind == Boundary::open;
}

}  // namespace

Grid first_box(Grid wanted, const Sde& sde, const Mixture& data, bool steady) {
    const bool complete =
        std::ranges::all_of(wanted.axes, [](const GridAxis& axis) { return std::isfinite(axis.width()); });
    const std::vector<Extent> extents =
        complete ? std::vector<Extent>() : extents_of(wanted, sde, data, steady);
    for (int a = 0; a < wanted.dimension(); ++a) {
        AxisProbe probe(sde, data, a);
        for (const int high : {0, 1}) {
            Wall& wall = wanted.axes[a].side(high);
            if (std::isinf(wall.at)) {
                const auto [seen, padded] = extents[a];
                const double spare = padded[1] > padded[0] ? (padded[1] - padded[0]) / 40 : 1;
                wall.at = padded[high] + (high != 0 ? spare : -spare);
                for (const double usual : {0.0, 1.0}) {
                    if ((usual - seen[high]) * (wall.at - usual) >= 0 && probe.is_natural_wall(usual, high))
                        wall = {Boundary::reflecting, usual};
                }
            } else if (wall.kind == Boundary::open && probe.is_natural_wall(wall.at, high)) {
                wall.kind = Boundary::reflecting;
            }
        }
        if (!(wanted.axes[a].width() > 0))
            throw RunError("fokker_planck: the mass lies beyond the side of the box that the deck sets");
    }
    return wanted;
}

bool widen(Grid& grid, const Grid& wanted, const Edges& edges) {
    bool moved = false;
    for (int a = 0; a < grid.dimension(); ++a) {
        const double width = grid.axes[a].width();
        for (const int high : {0, 1}) {
            if (!is_chosen(grid, wanted, a, high) || edges[a][high] < 1e-6) continue;
            grid.axes[a].side(high).at += (high != 0 ? width : -width) * (edges[a][high] < 1e-4 ? 0.2 : 0.5);
            moved = true;
        }
    }
    return moved;
}

bool tighten(Grid& grid, const Grid& wanted, const std::vector<std::vector<double>>& marginals) {
    bool moved = false;
    for (int a = 0; a < grid.dimension(); ++a) {
        const double width = grid.axes[a].width();
        const auto n = static_cast<int>(marginals[a].size());
        for (const int high : {0, 1}) {
            int empty = 0;
            for (double mass = 0;
                 empty < n && (mass += marginals[a][high != 0 ? n - 1 - empty : empty]) < 1e-8;)
                ++empty;
            if (!is_chosen(grid, wanted, a, high) || empty - 2 < n / 8) continue;
            grid.axes[a].side(high).at += (high != 0 ? -width : width) * (empty - 2) / n;
            moved = true;
        }
    }
    return moved;
}

}  // namespace driftback
