#include "grid/long_time.hpp"

#include <cmath>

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

}  // namespace

std::optional<CellValues> steady_state(const Communicator& comm, const Grid& grid, Kolmogorov& equation,
                                       CellValues p) {
    // Each round is an implicit step that is 10¹¹ times as long as the fastest cell's time. Solving for the
    // change keeps its error relative to that.
    for (int round = 0; round < 30; ++round) {
        comm.together(check_stop);
        const CellValues rate = equation.rate(p, 0);
        const std::optional<CellValues> change =
            equation.solve(std::max(1e-11 * equation.fastest_rate(), 1e-200), rate);
        if (!change) return std::nullopt;
        const CellValues before = p;
        for (std::size_t k = 0; k < p.size(); ++k) p[k] += (*change)[k];
        normalise(comm, grid, p);
        if (distance_between(comm, grid, p, before) < 1e-7) return p;
    }
    return std::nullopt;
}

std::optional<SlowestMode> slowest_mode(const Communicator& comm, const Grid& grid, Kolmogorov& equation,
                                        const CellValues& start) {
    std::optional<CellValues> p = equation.solve(0, start);
    if (!p) return std::nullopt;
    SlowestMode mode{*p, {}};
    double time = normalise(comm, grid, *p);
    if (!(time > 0 && time * equation.fastest_rate() < 1e13)) return std::nullopt;
    for (int round = 0; round < 100 && !mode.rate; ++round) {
        comm.together(check_stop);
        const CellValues before = *p;
        p = equation.solve(0, before);
        if (!p) break;
        time = normalise(comm, grid, *p);
        if (distance_between(comm, grid, *p, before) < 1e-5) mode.rate = 1 / time;
    }
    return mode;
}

}  // namespace driftback
