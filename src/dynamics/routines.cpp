#include "dynamics/routines.hpp"

#include <cmath>

#include "dynamics/schemes.hpp"
#include "dynamics/walls.hpp"
#include "formula/calculus.hpp"

namespace driftback {
namespace {

enum Source { brownian, scheme_extra, extremes };

Exprs joined(Exprs a, const Exprs& b) {
    a.insert(a.end(), b.begin(), b.end());
    return a;
}

int kept_width(const Dynamics& dynamics) {
    return dynamics.chain && dynamics.chain->remembers() ? dynamics.dimension() : 0;
}

struct Particle {
    Exprs position;
    Exprs gathered;
    Exprs deficits;
    Exprs kept;  // by a chain
    Exprs fate;  // with absorbing walls, the luck and the step of exit

    explicit Particle(const Dynamics& dynamics) {
        int next = 0;
        const auto take = [&](std::size_t count) {
            return variables(static_cast<int>(count), std::exchange(next, next + count));
        };
        position = take(dynamics.dimension());
        gathered = take(dynamics.observables.accumulators.size());
        deficits = take(dynamics.sde.nonnegative.size());
        kept = take(kept_width(dynamics));
        fate = take(dynamics.domain.absorbs() ? 2 : 0);
    }

    Exprs all() const { return joined(joined(position, gathered), joined(joined(deficits, kept), fate)); }

    void place_at(const Exprs& x, const std::vector<int>& nonnegative) {
        position = x;
        for (std::size_t k = 0; k < deficits.size(); ++k) {
            position[nonnegative[k]] = max(x[nonnegative[k]], 0);
            deficits[k] = min(x[nonnegative[k]], 0);
        }
    }
};

/// The normals of one step, by source.
using Normals = std::array<Exprs, noise_sources>;

Expr exponential(const Exprs& pair) {
    return 0.5 * pair[0] * pair[0] + 0.5 * pair[1] * pair[1];
}

Exprs normals_of(int source, int first, int count) {
    Exprs normals(count);
    for (int i = 0; i < count; ++i) normals[i] = Expr::normal(source, first + i);
    return normals;
}

Routine routine_of(const Dynamics& dynamics, const Exprs& values, bool into_fourth) {
    const auto [position, memory, exit] = particle_widths(dynamics);
    const int count = static_cast<int>(values.size());
    Routine routine{{position, memory, exit, into_fourth ? count : 0}, {}};
    for (int i = 0; i < count; ++i)
        routine.assignments.push_back({(into_fourth ? position + memory + exit : 0) + i, values[i]});
    return routine;
}

class StepWriter {
public:
    StepWriter(const Dynamics& dynamics, Coupling coupling)
        : dynamics_(dynamics), sde_(dynamics.sde), particle_(dynamics) {
        const int m = dynamics.method == Method::exact || dynamics.chain
                          ? sde_.dimension()
                          : sde_.brownian_motions() + dynamics.probes;
        const std::array counts = {m, m, 2};
        const std::array purposes =
            dynamics.backward()
                ? std::array{Purpose::reverse_noise, Purpose::reverse_scheme, Purpose::reverse_extremes}
                : std::array{Purpose::forward_noise, Purpose::forward_scheme, Purpose::forward_extremes};
        Normals first;
        Normals second;
        for (int s = 0; s < noise_sources; ++s) {
            noise_[s] = {{dynamics.seed, purposes[s]}, (coupling == Coupling::none ? 1 : 2) * counts[s]};
            first[s] = normals_of(s, 0, counts[s]);
            second[s] = normals_of(s, counts[s], counts[s]);
        }
        const Expr t = Expr::clock(Clock::time);
        const Expr next = Expr::clock(Clock::next_time);
        const Expr number = Expr::clock(Clock::step);
        const double length = std::abs(dynamics.times.back() - dynamics.times.front()) / dynamics.steps();
        const Expr previous = Expr::clock(Clock::previous_time);
        if (coupling == Coupling::fine) {
            take_step({(previous + t) / 2, t, (t + next) / 2}, length / 2, 2 * number + 1, first);
            take_step({t, (t + next) / 2, next}, length / 2, 2 * number + 2, second);
        } else {
            take_step({previous, t, next}, length, number + 1,
                      coupling == Coupling::coarse ? merged(first, second) : first);
        }
    }

    Routine routine(bool of_sites) const {
        Routine routine = routine_of(dynamics_, of_sites ? sites_ : particle_.all(), of_sites);
        routine.noise = noise_;
        routine.score = dynamics_.score;
        routine.watched = !of_sites;
        if (!of_sites && !particle_.fate.empty()) routine.frozen = routine.assignments.back().variable;
        return routine;
    }

private:
    /// The increment of W over two steps, and the normal that gives its integral over both.
    Normals merged(const Normals& first, const Normals& second) const {
        Normals both = first;
        for (std::size_t k = 0; k < first[brownian].size(); ++k) {
            const Expr& early = first[brownian][k];
            const Expr& late = second[brownian][k];
            const Expr extra = first[scheme_extra][k] + second[scheme_extra][k];
            both[brownian][k] = std::sqrt(0.5) * (early + late);
            both[scheme_extra][k] = dynamics_.method == Method::sra1
                                        ? std::sqrt(0.375) * (early - late) + std::sqrt(0.125) * extra
                                        : std::sqrt(0.5) * extra;
        }
        return both;
    }

    Site noted(Site site, const Exprs& gathered) {
        sites_ = joined(std::move(sites_), joined(joined(site.x, gathered), {site.t}));
        return site;
    }

    /// Coefficients that jump where a step starts or ends are read just inside it.
    Expr within(const ChainTimes& times, double share) const {
        Expr t = share == 1 ? times.next : times.now + share * (times.next - times.now);
        if (!sde_.jumps || (share > 0 && share < 1)) return t;
        return t + (dynamics_.backward() == (share == 1) ? 1e-12 : -1e-12) * sde_.t_end;
    }

    /// Where the step ends, before any wall.
    Exprs end_of(const Step& step, const ChainTimes& times, const Expr& is_last) {
        if (dynamics_.chain) {
            ChainState next = chain_step(*dynamics_.chain, times, {step.x, particle_.kept}, step.z);
            particle_.kept = std::move(next.kept);
            return next.x;
        }
        Exprs change = scheme_of(dynamics_.method).increment(step);
        if (dynamics_.singular_end) {
            const Exprs plain = scheme_of(Method::euler).increment(step);
            for (std::size_t c = 0; c < change.size(); ++c) change[c] = where(is_last, plain[c], change[c]);
        }
        return step.moved(1, change);
    }

    void take_step(const ChainTimes& times, double length, const Expr& number, const Normals& normals) {
        const Expr t = within(times, 0);
        const Expr& next = times.next;
        const Particle before = particle_;
        Exprs x = before.position;
        for (std::size_t k = 0; k < before.deficits.size(); ++k) x[sde_.nonnegative[k]] += before.deficits[k];
        const Expr is_last = dynamics_.singular_end ? equal(next, dynamics_.times.back()) : 0;
        const auto site = [&](const Exprs& point, double share) {
            Particle trial = before;
            trial.place_at(folded(dynamics_.domain, point, true), sde_.nonnegative);
            return noted({trial.position, where(is_last, t, within(times, share))}, before.gathered);
        };
        const Step step{sde_,
                        x,
                        noted({before.position, t}, before.gathered),
                        within(times, 1),
                        abs(next - times.now),
                        length,
                        normals[brownian],
                        normals[scheme_extra],
                        site};
        const Exprs y = turned_back(dynamics_.domain, step, end_of(step, times, is_last));
        particle_.place_at(y, sde_.nonnegative);
        gather(step, before, normals[extremes]);
        noted({particle_.position, next}, particle_.gathered);
        if (!before.fate.empty()) absorb(crossing_of(dynamics_.domain, step, y), before, number);
    }

    /// An integral takes the trapezoidal rule. A maximum also looks where a Brownian bridge would have its
    /// own if f were linear, unless there are walls, which change the bridge's law.
    void gather(const Step& step, const Particle& before, const Exprs& normals) {
        const Site start{joined(before.position, before.gathered), step.start.t};
        for (std::size_t k = 0; k < before.gathered.size(); ++k) {
            const auto& [kind, f] = dynamics_.observables.accumulators[k];
            const auto at = [&, &f = f](const Exprs& x, const Expr& t) {
                return Site{joined(x, particle_.gathered), t}({&f, 1})[0];
            };
            const Expr early = start({&f, 1})[0];
            const Expr late = at(particle_.position, step.next_time);
            if (kind == Accumulator::Kind::integral) {
                particle_.gathered[k] += step.h / 2 * early + step.h / 2 * late;
                continue;
            }
            Exprs slopes;  // Gᵀ ∇f
            Expr variance;
            for (const Column& column : sde_.noise) {
                slopes.push_back(start(along_column(column, {&f, 1}))[0]);
                variance += slopes.back() * slopes.back();
            }
            Expr highest = late;
            if (dynamics_.domain.axes.empty() && !variance.is(0)) {
                const Expr rise =
                    (early - late +
                     sqrt(pow(late - early, 2) + 2 * step.h * variance * exponential(normals))) /
                    2;
                const Exprs uphill = noise_times(step.start(sde_.noise), slopes, sde_.dimension());
                const Site peak =
                    step.site(plus(particle_.position, where(variance, rise / variance, 0), uphill), 1);
                highest = max(late, at(peak.x, step.next_time));
            }
            particle_.gathered[k] = max(before.gathered[k], highest);
        }
    }

    /// The luck starts as 1/U and is multiplied by the chance of each step, so one uniform number U decides a
    /// whole path, and the two runs of a pilot decide alike.
    void absorb(const Crossing& crossing, const Particle& before, const Expr& number) {
        const Expr& gone = before.fate[1];
        const Expr luck = before.fate[0] * crossing.stayed;
        const Expr leaves = less(luck, 1);
        for (std::size_t c = 0; c < crossing.exit.size(); ++c) {
            const bool walled = dynamics_.domain.axes[c].lower.kind == Boundary::absorbing ||
                                dynamics_.domain.axes[c].upper.kind == Boundary::absorbing;
            Expr& x = particle_.position[c];
            x = where(gone, before.position[c], walled ? where(leaves, crossing.exit[c], x) : x);
        }
        const Expr ended = gone + leaves * number;
        const Expr over = where(gone, gone, ended);
        for (std::size_t k = 0; k < before.gathered.size(); ++k)
            particle_.gathered[k] = where(over, before.gathered[k], particle_.gathered[k]);
        for (std::size_t k = 0; k < before.deficits.size(); ++k)
            particle_.deficits[k] = where(over, 0, particle_.deficits[k]);
        particle_.fate = {where(over, 0, luck), over};
    }

    const Dynamics& dynamics_;
    const Sde& sde_;
    Particle particle_;
    std::array<NoiseSource, noise_sources> noise_{};
    Exprs sites_;
};

}  // namespace

std::array<int, 3> particle_widths(const Dynamics& dynamics) {
    const int exit = dynamics.domain.absorbs() ? 1 : 0;
    return {dynamics.dimension(),
            static_cast<int>(dynamics.observables.accumulators.size() + dynamics.sde.nonnegative.size()) +
                kept_width(dynamics) + exit,
            exit};
}

Routine start_routine(const Dynamics& dynamics) {
    Particle particle(dynamics);
    const bool given_x0 = dynamics.chain && dynamics.chain->given_x0;
    for (int c = 0; c < std::ssize(particle.kept); ++c) {
        particle.kept[c] = given_x0 ? particle.position[c] : 0;
        if (!given_x0) continue;
        const Preset& sde = dynamics.chain->preset;
        const double t = dynamics.times.front();
        particle.position[c] = sde.m(t) * particle.position[c] + std::sqrt(sde.v(t)) * Expr::normal(1, c);
    }
    particle.place_at(folded(dynamics.domain, particle.position, false), dynamics.sde.nonnegative);
    for (Expr& deficit : particle.deficits) deficit = 0;
    const Expr inside = is_inside(dynamics.domain, particle.position);
    for (std::size_t k = 0; k < particle.gathered.size(); ++k) {
        const auto& [kind, f] = dynamics.observables.accumulators[k];
        const Site start{joined(particle.position, particle.gathered), Expr::clock(Clock::time)};
        particle.gathered[k] = kind == Accumulator::Kind::integral ? 0 : where(inside, start({&f, 1})[0], 0);
    }
    if (!particle.fate.empty()) particle.fate = {exp(exponential(normals_of(0, 0, 2))), (1 - inside) / 2};
    Routine routine = routine_of(dynamics, particle.all(), false);
    routine.noise[0] = {{dynamics.seed, Purpose::absorption}, 2};
    routine.noise[1] = {{dynamics.seed, Purpose::chain_start}, dynamics.dimension()};
    return routine;
}

Routine step_routine(const Dynamics& dynamics, Coupling coupling) {
    return StepWriter(dynamics, coupling).routine(false);
}

Routine site_routine(const Dynamics& dynamics, Coupling coupling) {
    return StepWriter(dynamics, coupling).routine(true);
}

Routine observe_routine(const Dynamics& dynamics) {
    return routine_of(dynamics, joined(variables(dynamics.dimension()), dynamics.observables.formulas), true);
}

}  // namespace driftback
