#include "step_control/paths.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "model/draw.hpp"
#include "step_control/pilot.hpp"
#include "step_control/scheme_choice.hpp"

namespace driftback {
namespace {

int steps_for_paths(const Process& process, PilotTask task) {
    const Communicator alone = Communicator::self();
    Pilot pilot(alone, std::move(task));
    const auto start = [&](Field& position) {
        draw(process.start, {process.seed, Purpose::path_starts}, position.owned(), position);
    };
    State state;
    std::optional<StepChoice> choice;
    while (!(choice = pilot.advance(state, start, 0.5))) check_stop();
    if (choice->errors.empty() || !std::ranges::all_of(choice->errors, &StepError::converging))
        throw RunError(
            "the SDE's paths do not converge with any steps within reach; a deck with only [forward] says "
            "why");
    return choice->steps;
}

}  // namespace

std::vector<Points> sample_paths(const Process& process, int set, Count count,
                                 const std::vector<double>& times) {
    const Sde& sde = process.sde;
    const Typical typical(sde, process.domain, process.start);
    const SchemeChoice scheme = *choose_scheme(sde, process.domain, typical, Scalar::float64, process.method);
    StepFamily family{{}, [&](int steps) { return even_times(0, sde.t_end, steps); }};
    family.dynamics = {sde, {0, sde.t_end}, process.seed, {}, {}, false, process.domain};
    scheme.apply_to(family.dynamics);
    family.time_structure = time_structure_of(sde, {}, process.start);
    const StepGoal goal{.particles = std::max<Count>(count, 1 << 14), .least = process.least_steps};
    const int steps = std::isinf(weak_order(family.dynamics).expected)
                          ? 1
                          : steps_for_paths(process, {family, goal, typical, Units::identity(sde.dimension()),
                                                      Scalar::float64, scheme.least_steps});

    std::vector<double> nominal = {0};
    std::vector<std::size_t> marks;
    for (const double t : times) {
        const double from = nominal.back();
        if (t > from) {
            const double wanted = std::ceil((t - from) / sde.t_end * steps - 1e-9);
            const std::vector<double> fine = even_times(from, t, std::max(1, static_cast<int>(wanted)));
            nominal.insert(nominal.end(), fine.begin() + 1, fine.end());
        }
        marks.push_back(nominal.size() - 1);
    }
    const auto [dynamics, places] = family.on(nominal);

    const IdRange ids{(Count{1} << 56) + (Count{set} << 40), count};  // beyond any ensemble's
    State state;
    Field& position =
        state.try_emplace("paths", "paths", Scalar::float64, ids.end(), process.sde.dimension(), ids)
            .first->second;
    draw(process.start, {process.seed, Purpose::path_starts}, ids, position);
    const Particles particles = Particles::in(state, "paths", dynamics);
    Integrator integrator(dynamics, Scalar::float64);
    integrator.start(particles, ids);
    std::vector<Points> samples;
    int step = 0;
    for (const std::size_t mark : marks) {
        integrator.run_through(particles, ids, std::exchange(step, places[mark]), places[mark],
                               "a simulated path (forward.steps sets its fewest steps)");
        samples.push_back(position.points(ids));
    }
    return samples;
}

}  // namespace driftback
