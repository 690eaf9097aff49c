#include "dynamics/paths.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dynamics/integrator.hpp"
#include "model/draw.hpp"

namespace driftback {

std::vector<Points> sample_paths(const Process& process, int set, Count count,
                                 const std::vector<double>& times) {
    Dynamics dynamics{process.sde, {0}, process.seed, process.method, {}, false, process.domain};
    std::vector<int> marks;
    for (const double t : times) {
        const double from = dynamics.times.back();
        const double wanted = std::ceil((t - from) / process.sde.t_end * process.steps - 1e-9);
        if (t > from) {
            const std::vector<double> fine = even_times(
                from, t, process.method == Method::exact ? 1 : std::max(1, static_cast<int>(wanted)));
            dynamics.times.insert(dynamics.times.end(), fine.begin() + 1, fine.end());
        }
        marks.push_back(dynamics.steps());
    }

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
    for (const int mark : marks) {
        integrator.run_through(particles, ids, std::exchange(step, mark), mark,
                               "a simulated path (forward.steps and forward.method set its steps)");
        samples.push_back(position.points(ids));
    }
    return samples;
}

}  // namespace driftback
