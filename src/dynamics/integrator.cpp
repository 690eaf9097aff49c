#include "dynamics/integrator.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"

namespace driftback {
namespace {

FieldSet fields_of(Particles particles, Field* fourth = nullptr) {
    return {particles.position, particles.memory, particles.exit_step, fourth};
}

}  // namespace

Particles Particles::in(State& state, const std::string& name, const Dynamics& dynamics) {
    Field& position = state.at(name);
    const auto beside = [&](const std::string& suffix, int width) -> Field* {
        if (width == 0) return nullptr;
        return &state
                    .try_emplace(name + suffix, name + suffix, position.type(), position.total(), width,
                                 position.owned())
                    .first->second;
    };
    const std::array<int, 3> widths = particle_widths(dynamics);
    return {&position, beside("_memory", widths[1]), beside("_exit_step", widths[2])};
}

Integrator::Integrator(const Dynamics& dynamics, Scalar precision, Coupling coupling)
    : dynamics_(dynamics),
      precision_(precision),
      coupling_(coupling),
      step_(make_engine(step_routine(dynamics, coupling), dynamics.times, precision)) {}

void Integrator::retime() {
    step_->set_times(dynamics_.times);
    observe_.reset();
}

void Integrator::start(Particles particles, IdRange ids) const {
    if (particles.memory == nullptr && dynamics_.domain.axes.empty()) return;
    make_engine(start_routine(dynamics_), {dynamics_.times[0], dynamics_.times[0]}, precision_)
        ->run(fields_of(particles), ids, 0, 1);
}

std::optional<Divergence> Integrator::advance(Particles particles, IdRange ids, int from, int to) {
    return step_->run(fields_of(particles), ids, from, to);
}

void Integrator::run_through(Particles particles, IdRange ids, int from, int to, const std::string& what) {
    for (int step = from; step < to;) {
        const int stop = std::min(to, (step / window() + 1) * window());
        for_pieces(ids, 16 * full_load(), [&](IdRange piece) {
            check_stop();
            if (const auto divergence = advance(particles, piece, step, stop)) {
                throw RunError(what + " became NaN or infinite in step " + std::to_string(divergence->step) +
                               " of " + std::to_string(dynamics_.steps()) +
                               ". The steps may be too long for this SDE");
            }
        });
        step = stop;
    }
}

Field Integrator::observe(Particles particles, IdRange ids, int step) {
    if (!observe_) {
        std::vector<double> times = dynamics_.times;
        times.push_back(times.back());  // so that a step starts at the last time too
        observe_ = make_engine(observe_routine(dynamics_), std::move(times), precision_);
    }
    const int width = dynamics_.dimension() + static_cast<int>(dynamics_.observables.formulas.size());
    Field values("observed", precision_, particles.position->total(), width, ids);
    observe_->run(fields_of(particles, &values), ids, step, step + 1);
    return values;
}

Points Integrator::sites_of(Particles particles, Divergence divergence, int from) {
    const IdRange one{divergence.id, 1};
    const auto step = static_cast<int>(divergence.step - 1);
    advance(particles, one, from, step);
    const Routine routine = site_routine(dynamics_, coupling_);
    Field values("sites", precision_, one.end(), routine.widths.back(), one);
    make_engine(routine, dynamics_.times, precision_)
        ->run(fields_of(particles, &values), one, step, step + 1);
    Points sites = values.points(one);
    sites.dimension = dynamics_.dimension() + static_cast<int>(dynamics_.observables.accumulators.size()) + 1;
    return sites;
}

}  // namespace driftback
