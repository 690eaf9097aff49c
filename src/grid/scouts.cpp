#include "grid/scouts.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "dynamics/integrator.hpp"
#include "dynamics/step.hpp"
#include "formula/calculus.hpp"
#include "formula/tape.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

constexpr Count scouts = 1024;
constexpr int looks = 20;
/// The extremes of so many lie about 3.3 standard deviations out. The box goes this much farther, to 5.6.
constexpr double margin = 0.7;

void look(const Points& x, std::vector<Reach>& reaches) {
    for (int a = 0; a < x.dimension; ++a) {
        std::vector<double> column = x.columns(a, 1);
        const auto [low, high] = std::ranges::minmax(column);
        const auto ranked = [&](Count rank) {
            std::ranges::nth_element(column, column.begin() + rank);
            return column[rank];
        };
        const double median = ranked(scouts / 2);
        Reach& reach = reaches[a];
        reach.last = {ranked(scouts / 20), ranked(scouts - scouts / 20)};
        cover(reach.seen, low, high);
        cover(reach.padded, low - margin * (median - low), high + margin * (high - median));
        cover(reach.bulk, reach.last.low, reach.last.high);
    }
}

/// The median, over some of the particles, of the fastest rate at which the drift damps or turns a component.
double stiffness(Tape& jacobian, const Points& x, double t) {
    const int d = x.dimension;
    std::vector<double> rates(15);
    for (std::size_t k = 0; k < rates.size(); ++k) {
        const std::span<const double> entries =
            jacobian({x[static_cast<Count>(k)], static_cast<std::size_t>(d)}, {t});
        for (int a = 0; a < d; ++a) {
            for (int b = 0; b < d; ++b)
                rates[k] = std::fmax(rates[k], std::sqrt(std::abs(entries[a * d + b] * entries[b * d + a])));
        }
    }
    std::ranges::sort(rates);
    return rates[rates.size() / 2];
}

/// Returns whether the particles stayed finite, in steps that are stable.
bool follow(const Dynamics& dynamics, const Mixture& data, std::vector<Reach>& reaches) {
    const IdRange ids{0, scouts};
    State state;
    draw(data, {0, Purpose::start_check}, ids,
         state.try_emplace("x", "x", Scalar::float64, scouts, dynamics.dimension(), ids).first->second);
    const Particles particles = Particles::in(state, "x", dynamics);
    Integrator integrator(dynamics, Scalar::float64);
    integrator.start(particles, ids);
    Tape jacobian(jacobian_of(dynamics.sde.drift));
    std::vector<Reach> found = reaches;
    look(particles.position->points(ids), found);
    const int steps = dynamics.steps();
    int stiff_looks = 0;
    for (int k = 0; k < looks; ++k) {
        check_stop();
        const int to = steps * (k + 1) / looks;
        if (integrator.advance(particles, ids, steps * k / looks, to)) return false;
        const Points x = particles.position->points(ids);
        stiff_looks += stiffness(jacobian, x, dynamics.times[to]) * dynamics.sde.t_end > 0.7 * steps ? 1 : 0;
        if (dynamics.method == Method::euler && stiff_looks > 2) return false;
        look(x, found);
        for (Reach& reach : found) reach.early = k == 0 ? reach.last.width() : reach.early;
    }
    reaches = found;
    return true;
}

/// Far walls catch the few that a long step throws out, and the data leave a wall at which the drift is
/// singular.
void fence_in(std::vector<Walls>& walls, Mixture& data) {
    const std::vector<double> mean = data.mean();
    const std::vector<double> variance = data.variance();
    for (int a = 0; a < data.dimension(); ++a) {
        const double size = std::hypot(mean[a], std::sqrt(variance[a]));
        const double unit = size > 0 ? size : 1;
        auto& [lower, upper] = walls[a];
        if (lower.kind == Boundary::open) lower = {Boundary::reflecting, mean[a] - 300 * unit};
        if (upper.kind == Boundary::open) upper = {Boundary::reflecting, mean[a] + 300 * unit};
        const double gap = 1e-9 * std::min(unit, upper.at - lower.at);
        for (Count k = 0; k < data.modes(); ++k)
            data.means[k][a] = std::clamp(data.means[k][a], lower.at + gap, upper.at - gap);
    }
}

/// With ever shorter steps, implicit ones, and in the end tamed ones between far walls.
bool follow_somehow(const GridProblem& problem, const Sde& sde, const std::vector<Walls>& walls,
                    std::vector<Reach>& reaches) {
    const TimeStructure& structure = problem.time_structure;
    for (const auto& [method, steps] : {std::pair{Method::euler, 200},
                                        {Method::euler, 1600},
                                        {Method::euler, 12'800},
                                        {Method::implicit, 3200},
                                        {Method::euler, 204'800},
                                        {Method::tamed, 3200}}) {
        if (method == Method::implicit && sde.stratonovich) continue;
        const std::vector<double> even = even_times(0, sde.t_end, steps);
        const StepTimes times = structure.empty() ? StepTimes{even, {}} : structure.fitted(even, 0);
        Dynamics dynamics{sde, times.times};
        dynamics.method = method;
        dynamics.domain.axes = walls;
        dynamics.breaks = !structure.breaks.empty();
        dynamics.poles = structure.poles;
        dynamics.pole_gap = times.pole_gap;
        Mixture data = problem.data;
        if (method == Method::tamed) fence_in(dynamics.domain.axes, data);
        if (follow(dynamics, data, reaches)) return true;
    }
    return false;
}

}  // namespace

std::optional<std::vector<Reach>> scout(const GridProblem& problem, const std::vector<Walls>& walls) {
    Sde sde = problem.sde;
    const Mixture& data = problem.data;
    std::vector<Reach> reaches(sde.dimension());
    if (!follow_somehow(problem, sde, walls, reaches)) return std::nullopt;
    for (Count k = 0; k < data.modes(); ++k) {  // a light mode may have had no particle
        for (int a = 0; a < sde.dimension(); ++a)
            cover(reaches[a].padded, data.means[k][a], data.means[k][a]);
    }
    if (!problem.task.steady) return reaches;
    sde.t_end *= 20;
    for (Column& column : sde.noise) {
        // Noise that depends on the state changes more than the temperature.
        if (is_additive(sde)) column.entries = plus(column.entries, 2, column.entries);
    }
    follow_somehow(problem, sde, walls, reaches);
    return reaches;
}

}  // namespace driftback
