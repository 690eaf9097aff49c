#include "step_control/hazards.hpp"

#include <algorithm>
#include <cmath>

#include "formula/calculus.hpp"
#include "formula/scan.hpp"
#include "formula/tape.hpp"

namespace driftback {
namespace {

/// On the line through `point` along a component, with the time for that component.
Expr along_axis(const Expr& expr, const double* point, int component, double t) {
    return substituted({&expr, 1}, [&](const Expr& leaf) -> Expr {
        if (leaf.op() != Op::variable) return t;
        return leaf.index() == component ? Expr::clock(Clock::time) : point[leaf.index()];
    })[0];
}

bool is_polynomial(const Expr& expr) {
    return std::ranges::all_of(parts_of({&expr, 1}), [](const Expr& part) {
        return part.args().empty() || part.op() == Op::add || part.op() == Op::multiply ||
               (part.op() == Op::divide && part[1].op() == Op::constant);
    });
}

bool jumps_at(Tape& tape, Interval flip, double size) {
    const auto change = [&](double beyond) {
        const double before = tape({}, {flip.low - beyond})[0];
        return std::abs(tape({}, {flip.high + beyond})[0] - before);
    };
    // Either side's own value may be a convention, as that of sign(0) is.
    const double near = change(1e-14 * std::abs(flip.low) + 1e-30 * size);
    return near > 0.5 * change(1e-7 * (std::abs(flip.low) + size)) &&
           near > 1e-9 * std::abs(tape({}, {flip.low})[0]);
}

/// Scans one formula along a component, for features that are far from the range's ends and from poles.
class AxisScan {
public:
    AxisScan(const Sde& sde, const Typical& typical, int component, Interval range, Barrier& thinnest)
        : sde_(sde), typical_(typical), c_(component), range_(range), thinnest_(thinnest) {}

    /// 2f/a is the slope of the potential in units of kT. A step must be shorter than a feature of it both by
    /// its noise and by its drift.
    void against_noise(const Expr& variance) {
        const Expr drift = on_axis(sde_.drift[c_]);
        if (is_polynomial(drift)) return;
        const Expr own = on_axis(variance);
        Tape noise({&own, 1});
        scan(2 * drift / own, 0.2, [&](const Profile::Cell& cell) {
            return sde_.t_end * noise({}, {(cell.range.low + cell.range.high) / 2})[0] * cell.missed /
                   std::pow(cell.range.width(), 2);
        });
    }

    /// A component with no noise, such as a clock, can hop over a pulse in any drift with every particle.
    void in_passing() {
        const double speed = std::max(range_.width(), typical_.travel[c_]) / sde_.t_end;
        for (int other = 0; other < sde_.dimension(); ++other) {
            const Expr drift = on_axis(sde_.drift[other]);
            if (is_polynomial(drift)) continue;
            scan(drift / (speed * typical_.size[other]), 0.01, [&](const Profile::Cell& cell) {
                const bool pulse = cell.peak > 2 * cell.rise && cell.range.width() < range_.width() / 32;
                return pulse ? 8 * sde_.t_end * speed / cell.range.width() : 0;
            });
        }
    }

private:
    Expr on_axis(const Expr& expr) const {
        return along_axis(expr, typical_.centre.data(), c_, 0.37 * sde_.t_end);
    }

    void scan(const Expr& formula, double least_area,
              const std::function<double(const Profile::Cell&)>& steps_for) {
        const Profile profile(formula, {range_}, std::max(256, 8192 / sde_.dimension()));
        const auto inside = [&](double pole) { return pole > range_.low && pole < range_.high; };
        thinnest_.pole = thinnest_.pole || std::ranges::any_of(profile.poles(), inside);
        profile.bisect([&](const Profile::Cell& cell) {
            const auto [low, high] = cell.range;
            const double middle = (low + high) / 2;
            const auto near = [&](double pole) { return std::abs(pole - middle) < 4 * (high - low); };
            const bool interior = std::min(low - range_.low, range_.high - high) > high - low &&
                                  std::ranges::none_of(profile.poles(), near);
            const double steps =
                interior && cell.missed > std::max(least_area, cell.mass / 4) ? steps_for(cell) : 0;
            if (steps > thinnest_.steps) thinnest_ = {steps, c_, middle, thinnest_.pole};
            return cell.mass > least_area;
        });
    }

    const Sde& sde_;
    const Typical& typical_;
    int c_;
    Interval range_;
    Barrier& thinnest_;
};

}  // namespace

Barrier thinnest_barrier(const Dynamics& dynamics, const Typical& typical,
                         const std::vector<Interval>& ranges) {
    const Sde& sde = dynamics.sde;
    Barrier thinnest;
    if (sde.dimension() > most_analysed_dimension || dynamics.backward() || sde.preset) return thinnest;
    const Exprs variances = variances_of(sde);
    for (int c = 0; c < sde.dimension(); ++c) {
        if (!(ranges[c].width() > 0) || std::ranges::contains(dynamics.structure.edges, c, &Edge::component))
            continue;
        AxisScan scan(sde, typical, c, ranges[c], thinnest);
        if (!variances[c].is(0)) {
            scan.against_noise(variances[c]);
        } else if (sde.dimension() <= 8) {
            scan.in_passing();
        }
    }
    return thinnest;
}

double steps_for_thresholds(const Dynamics& dynamics, const Typical& typical) {
    double steps = 0;
    for (const Edge& edge : dynamics.structure.edges) {
        const int c = edge.component;
        Tape tape(Exprs{edge.y, edge.variance});
        for (const Expr& test : switches_in(dynamics.observables.formulas)) {
            if (variables_in({&test, 1}) != std::set{c} || edge.ends.empty()) continue;
            const double reach = edge.two_sided ? edge.ends[1].at - edge.ends[0].at : typical.size[c];
            const Interval range{std::max(typical.bounds[c].low, edge.ends[0].at - reach),
                                 std::min(typical.bounds[c].high, edge.ends[0].at + reach)};
            std::vector<double> x = typical.centre;
            for (const Interval& flip :
                 flips_of(along_axis(test, x.data(), c, dynamics.sde.t_end), range, 16)) {
                x[c] = flip.high;
                const std::span<const double> at = tape(x, {dynamics.sde.t_end});
                const double depth = edge.two_sided ? std::min(at[0], 1 - at[0]) : at[0];
                if (depth > 1e-12) steps = std::fmax(steps, dynamics.sde.t_end * at[1] / (depth * depth));
            }
        }
    }
    return steps;
}

std::optional<NoiseJump> noise_jump(const Sde& sde, const Typical& typical) {
    for (const auto& [rows, entries] : sde.noise) {
        if (switches_in(entries).empty()) continue;
        for (const int c : rows) {
            const double reach = 1e3 * typical.size[c] + 10 * typical.travel[c];
            const Interval range{
                std::max(typical.bounds[c].low + 1e-6 * typical.size[c], typical.centre[c] - reach),
                std::min(typical.bounds[c].high - 1e-6 * typical.size[c], typical.centre[c] + reach)};
            for (std::size_t k = 0; k < 4 * entries.size(); ++k) {
                const double* probe = typical.probes[static_cast<Count>(k % 4)];
                const Expr entry = along_axis(entries[k / 4], probe, c, probe[sde.dimension()]);
                Tape tape({&entry, 1});
                for (const Expr& test : switches_in({&entry, 1})) {
                    for (const Interval& flip : flips_of(test, range, 64)) {
                        if (jumps_at(tape, flip, typical.size[c]))
                            return NoiseJump{c, std::abs(flip.high) < 1e-30 * reach ? 0 : flip.high};
                    }
                }
            }
        }
    }
    return std::nullopt;
}

std::vector<int> needing_compensation(const Typical& typical, const Observables& observables, double t_end,
                                      int steps) {
    std::vector<int> variables;
    for (int c = 0; c < typical.dimension(); ++c) {
        const double reach = std::abs(typical.centre[c]) + 4 * typical.size[c] + typical.travel[c];
        if (typical.noise[c] * std::sqrt(t_end / steps) < 0x1p-16 * reach) variables.push_back(c);
    }
    for (int k = 0; k < std::ssize(observables.accumulators); ++k) {
        if (observables.accumulators[k].kind == Accumulator::Kind::integral)
            variables.push_back(typical.dimension() + k);
    }
    return variables;
}

}  // namespace driftback
