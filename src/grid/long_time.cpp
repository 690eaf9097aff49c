#include "grid/long_time.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/interrupt.hpp"
#include "grid/density.hpp"

namespace driftback {
namespace {

/// Returns the mass that it had.
double normalise(const Communicator& comm, const Grid& grid, CellValues& p) {
    const double mass = mass_of(comm, grid, p);
    for (double& value : p) value /= mass;
    return mass;
}

void add_multiple(CellValues& sum, double factor, const CellValues& term) {
    for (std::size_t k = 0; k < sum.size(); ++k) sum[k] += factor * term[k];
}

/// The least shift that stands clear of the rounding of the diagonal, where the mass is.
double least_shift(const Communicator& comm, const Grid& grid, const CellValues& leaving, CellValues p) {
    for (double& value : p) value = std::abs(value);
    return std::max(1e-12 * integral_of(comm, grid, leaving, p) / mass_of(comm, grid, p), 1e-200);
}

/// An error with this 2-norm changes a density by under 10⁻⁸ in L¹.
double rounding_floor(const Grid& grid) {
    return 1e-8 / (grid.cell_volume() * std::sqrt(static_cast<double>(grid.cells())));
}

/// Each round is a very long implicit step. Solving for the change keeps its error relative to that.
std::optional<CellValues> relaxed(const Communicator& comm, const Grid& grid, Kolmogorov& equation,
                                  CellValues p) {
    const CellValues leaving = equation.cell_rates(Kolmogorov::Rate::leaving);
    for (int round = 0; round < 40; ++round) {
        comm.together(check_stop);
        const std::optional<CellValues> change = equation.solve(
            least_shift(comm, grid, leaving, p), equation.rate(p, 0), 1e-5, rounding_floor(grid));
        if (!change) return std::nullopt;
        const CellValues before = p;
        add_multiple(p, 1, *change);
        normalise(comm, grid, p);
        if (distance_between(comm, grid, p, before) < 1e-7) return p;
    }
    return std::nullopt;
}

/// On a line no flux crosses any face, which gives each ratio of neighbours however high the barriers are.
std::optional<CellValues> balanced(const Communicator& comm, const Grid& grid, Kolmogorov& equation) {
    const std::vector<double> up = comm.concatenate(equation.cell_rates(Kolmogorov::Rate::up));
    const std::vector<double> down = comm.concatenate(equation.cell_rates(Kolmogorov::Rate::down));
    std::vector<double> logs(up.size());
    bool trap_below = false;
    for (std::size_t i = 0; i + 1 < logs.size(); ++i) {
        trap_below = trap_below || up[i] == 0;
        if (trap_below && down[i] == 0) return std::nullopt;
        logs[i + 1] = logs[i] + std::clamp(std::log(up[i] / down[i]), -800.0, 800.0);
    }
    const double top = std::ranges::max(logs);
    const IdRange ids = comm.owned(grid.cells());
    CellValues p(ids.count);
    for (Count k = 0; k < ids.count; ++k) p[k] = std::exp(logs[ids.first + k] - top);
    normalise(comm, grid, p);
    return p;
}

}  // namespace

std::optional<CellValues> steady_state(const Communicator& comm, const Grid& grid, Kolmogorov& equation,
                                       const CellValues& start) {
    if (grid.dimension() == 1 && !grid.axes[0].periodic()) return balanced(comm, grid, equation);
    std::optional<CellValues> found = relaxed(comm, grid, equation, start);
    if (!found) return std::nullopt;
    // The second start is flat, but for cells that empty so fast that their fluxes would drown the rest.
    CellValues flat = equation.cell_rates(Kolmogorov::Rate::leaving);
    const double typical = 100 * integral_of(comm, grid, flat, *found);
    for (double& value : flat) value = value > typical ? std::pow(typical / value, 2) : 1;
    normalise(comm, grid, flat);
    const std::optional<CellValues> from_flat = relaxed(comm, grid, equation, flat);
    if (!from_flat || distance_between(comm, grid, *found, *from_flat) > 1e-4) return std::nullopt;
    return found;
}

/// Each round follows the mass for an exponential time with the mean 1/shift. Once its shape has settled, the
/// rest of the occupation is that shape over the rate.
Escape escape_from(const Communicator& comm, const Grid& grid, Kolmogorov& equation, CellValues p) {
    CellValues occupation(p.size());
    double left = normalise(comm, grid, p);
    if (!(left > 0)) return {occupation, std::nullopt};
    const CellValues absorption = equation.cell_rates(Kolmogorov::Rate::absorption);
    const CellValues leaving = equation.cell_rates(Kolmogorov::Rate::leaving);
    const bool exact = equation.solves_exactly();
    double rate = 0;
    // Between walls the spectrum is discrete, so patience pays.
    const bool walled = std::ranges::none_of(grid.axes, [](const GridAxis& axis) {
        return axis.lower.kind == Boundary::open || axis.upper.kind == Boundary::open;
    });
    for (int round = 0; round < (walled ? (exact ? 3000 : 400) : 150); ++round) {
        comm.together(check_stop);
        const double shift = exact ? 1e-150 : least_shift(comm, grid, leaving, p);
        // After the first round an iterative solver solves for the change, so that a loose solve will do.
        const bool by_change = round > 0 && !exact;
        CellValues right_side = p;
        if (by_change) {
            right_side = equation.rate(p, 0);
            add_multiple(right_side, rate, p);
        }
        std::optional<CellValues> next =
            equation.solve(shift, right_side, by_change ? 1e-4 : 1e-9, by_change ? rounding_floor(grid) : 0);
        if (!next) break;
        if (by_change) add_multiple(*next, 1, p);
        const double time = normalise(comm, grid, *next) / (by_change ? shift + rate : 1);
        if (!(time > 0)) break;
        const double change = distance_between(comm, grid, *next, p);
        p = std::move(*next);
        add_multiple(occupation, left * time, p);
        left *= shift * time;
        const double before = std::exchange(rate, std::max(0.0, integral_of(comm, grid, absorption, p)));
        // Another well may fill as slowly as this one empties.
        if (std::abs(rate - before) < 1e-8 * rate && change < std::min(1e-6, 1e-3 * rate / shift)) {
            add_multiple(occupation, left / rate, p);
            return {occupation, rate};
        }
    }
    return {left < 1e-30 ? std::optional(occupation) : std::nullopt, std::nullopt};
}

}  // namespace driftback
