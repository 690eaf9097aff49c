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

/// The nonnegative components that a step can take below zero.
std::vector<int> truncated_components(const Dynamics& dynamics) {
    std::vector<int> components = dynamics.sde.nonnegative;
    for (const Edge& edge : dynamics.structure.edges) {
        const bool stays = dynamics.method == Method::qe && !edge.ends.empty() && edge.ends[0].at == 0;
        if (stays && !std::ranges::binary_search(dynamics.compensated, edge.component))
            std::erase(components, edge.component);
    }
    return components;
}

int width_of(const Dynamics& dynamics) {
    const auto [position, memory, exit] = particle_widths(dynamics);
    return position + memory + exit;
}

struct Particle {
    std::vector<int> truncated;
    Exprs position;
    Exprs gathered;
    Exprs deficits;
    Exprs kept;     // by a chain
    Exprs carries;  // of compensated sums
    Exprs fate;     // with absorbing walls, the luck and the step of exit

    explicit Particle(const Dynamics& dynamics) : Particle(dynamics, variables(width_of(dynamics))) {}

    Particle(const Dynamics& dynamics, const Exprs& values) : truncated(truncated_components(dynamics)) {
        auto next = values.begin();
        const auto take = [&](std::size_t count) {
            next += static_cast<std::ptrdiff_t>(count);
            return Exprs(next - static_cast<std::ptrdiff_t>(count), next);
        };
        position = take(dynamics.dimension());
        gathered = take(dynamics.observables.accumulators.size());
        deficits = take(truncated.size());
        kept = take(kept_width(dynamics));
        carries = take(dynamics.compensated.size());
        fate = take(dynamics.domain.absorbs() ? 2 : 0);
    }

    Exprs all() const {
        return joined(joined(joined(position, gathered), joined(deficits, kept)), joined(carries, fate));
    }

    void place_at(const Exprs& x) {
        position = x;
        for (std::size_t k = 0; k < deficits.size(); ++k) {
            position[truncated[k]] = max(x[truncated[k]], 0);
            deficits[k] = min(x[truncated[k]], 0);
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
    StepWriter(const Dynamics& dynamics, Coupling coupling, bool of_sites)
        : dynamics_(dynamics), sde_(dynamics.sde), particle_(dynamics), of_sites_(of_sites) {
        const int m = normals_per_step(dynamics);
        const std::array counts = {m, m, 2};
        const std::array purposes =
            dynamics.backward()
                ? std::array{Purpose::reverse_noise, Purpose::reverse_scheme, Purpose::reverse_extremes}
                : std::array{Purpose::forward_noise, Purpose::forward_scheme, Purpose::forward_extremes};
        Normals first;
        Normals second;
        for (int s = 0; s < noise_sources; ++s) {
            noise_[s] = {{dynamics.seed, purposes[s]},
                         (coupling == Coupling::coarse ? 2 : 1) * counts[s],
                         coupling == Coupling::fine ? 2 : 1};
            first[s] = normals_of(s, 0, counts[s]);
            second[s] = normals_of(s, counts[s], counts[s]);
        }
        if (coupling == Coupling::coarse) halves_ = {first[brownian], second[brownian]};
        const ChainTimes times{Expr::clock(Clock::previous_time), Expr::clock(Clock::time),
                               Expr::clock(Clock::next_time)};
        take_step(times, coupling == Coupling::coarse ? merged(first, second) : first);
        if (!dynamics.poles.empty()) pause_at_poles(times);
    }

    Routine routine() const {
        Routine routine = routine_of(dynamics_, of_sites_ ? sites_ : particle_.all(), of_sites_);
        routine.noise = noise_;
        routine.score = dynamics_.score;
        routine.watched = !of_sites_;
        if (!of_sites_ && !particle_.fate.empty()) routine.frozen = routine.assignments.back().variable;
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
        if (of_sites_) sites_ = joined(std::move(sites_), joined(joined(site.x, gathered), {site.t}));
        return site;
    }

    /// Coefficients that jump where a step starts or ends are read just inside it.
    Expr within(const ChainTimes& times, double share) const {
        Expr t = share == 1 ? times.next : times.now + share * (times.next - times.now);
        if (!(sde_.jumps || dynamics_.breaks) || (share > 0 && share < 1)) return t;
        const Expr h = abs(times.next - times.now);
        const Expr nudge = sde_.jumps ? 1e-12 * sde_.t_end : min(h / 2, max(1e-12 * h, 2e-14 * t));
        return t + (dynamics_.backward() == (share == 1) ? 1 : -1) * nudge;
    }

    /// sum + change for a variable. If it is compensated, what rounding loses is carried to the next step.
    Expr added(int variable, const Expr& sum, const Expr& change) {
        const auto found = std::ranges::lower_bound(dynamics_.compensated, variable);
        if (found == dynamics_.compensated.end() || *found != variable) return sum + change;
        Expr& carry = particle_.carries[found - dynamics_.compensated.begin()];
        const Expr owed = change + carry;
        Expr total = sum + owed;
        carry = owed - (total - sum);
        return total;
    }

    void pause_at_poles(const ChainTimes& times) {
        Expr paused;
        for (const double pole : dynamics_.poles)
            paused += less(abs((times.now + times.next) / 2 - pole), dynamics_.pole_gap);
        Exprs values = particle_.all();
        for (int k = 0; k < std::ssize(values); ++k) values[k] = where(paused, Expr::variable(k), values[k]);
        particle_ = {dynamics_, values};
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
        for (int c = 0; c < std::ssize(change); ++c) change[c] = added(c, step.x[c], change[c]);
        return change;
    }

    void take_step(const ChainTimes& times, const Normals& normals) {
        const Expr t = within(times, 0);
        const Expr& next = times.next;
        const Particle before = particle_;
        Exprs x = before.position;
        for (std::size_t k = 0; k < before.deficits.size(); ++k) x[before.truncated[k]] += before.deficits[k];
        const Expr is_last = dynamics_.singular_end ? equal(next, dynamics_.times.back()) : 0;
        const auto site = [&](const Exprs& point, double share) {
            Particle trial = before;
            trial.place_at(folded(dynamics_.domain, point, true));
            return noted({trial.position, where(is_last, t, within(times, share))}, before.gathered);
        };
        const Step step{dynamics_,
                        sde_,
                        x,
                        noted({before.position, t}, before.gathered),
                        within(times, 1),
                        abs(next - times.now),
                        normals[brownian],
                        normals[scheme_extra],
                        halves_,
                        site};
        const Exprs y = turned_back(dynamics_.domain, step, end_of(step, times, is_last));
        particle_.place_at(y);
        gather(step, before, normals[extremes]);
        noted({particle_.position, next}, particle_.gathered);
        if (!before.fate.empty()) absorb(crossing_of(dynamics_.domain, step, y), before);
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
                particle_.gathered[k] = added(sde_.dimension() + static_cast<int>(k), before.gathered[k],
                                              step.h / 2 * early + step.h / 2 * late);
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
    void absorb(const Crossing& crossing, const Particle& before) {
        const Expr& gone = before.fate[1];
        const Expr luck = before.fate[0] * crossing.stayed;
        const Expr leaves = less(luck, 1);
        for (std::size_t c = 0; c < crossing.exit.size(); ++c) {
            const bool walled = dynamics_.domain.axes[c].lower.kind == Boundary::absorbing ||
                                dynamics_.domain.axes[c].upper.kind == Boundary::absorbing;
            Expr& x = particle_.position[c];
            x = where(gone, before.position[c], walled ? where(leaves, crossing.exit[c], x) : x);
        }
        const Expr ended = gone + leaves * (Expr::clock(Clock::step) + 1);
        const Expr over = where(gone, gone, ended);
        for (std::size_t k = 0; k < before.gathered.size(); ++k)
            particle_.gathered[k] = where(over, before.gathered[k], particle_.gathered[k]);
        for (Exprs* rests : {&particle_.deficits, &particle_.carries}) {
            for (Expr& rest : *rests) rest = where(over, 0, rest);
        }
        particle_.fate = {where(over, 0, luck), over};
    }

    const Dynamics& dynamics_;
    const Sde& sde_;
    Particle particle_;
    std::array<NoiseSource, noise_sources> noise_{};
    std::vector<Exprs> halves_;
    bool of_sites_;
    Exprs sites_;
};

}  // namespace

std::array<int, 3> particle_widths(const Dynamics& dynamics) {
    const int exit = dynamics.domain.absorbs() ? 1 : 0;
    return {dynamics.dimension(),
            static_cast<int>(dynamics.observables.accumulators.size() +
                             truncated_components(dynamics).size() + dynamics.compensated.size()) +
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
    particle.position = folded(dynamics.domain, particle.position, false);
    for (const int c : dynamics.sde.nonnegative) particle.position[c] = max(particle.position[c], 0);
    std::ranges::fill(particle.deficits, 0);
    std::ranges::fill(particle.carries, 0);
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
    return StepWriter(dynamics, coupling, false).routine();
}

Routine site_routine(const Dynamics& dynamics, Coupling coupling) {
    return StepWriter(dynamics, coupling, true).routine();
}

Routine observe_routine(const Dynamics& dynamics) {
    return routine_of(dynamics, joined(variables(dynamics.dimension()), dynamics.observables.formulas), true);
}

}  // namespace driftback
