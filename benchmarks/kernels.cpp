// Times the kernels alone, with no MPI, PETSc or HDF5: millions of particle-steps a second.
// Usage: kernel_benchmark [PARTICLES]

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <string>

#include "core/backend.hpp"
#include "core/stopwatch.hpp"
#include "dynamics/integrator.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

Mixture ring(int modes, int dimension) {
    Mixture law = centred_gaussian(dimension, 0.01);
    law.weights.assign(modes, 1.0 / modes);
    law.means = Points(modes, dimension);
    for (int k = 0; k < modes; ++k) {
        law.means[k][0] = 2 * std::cos(2 * std::numbers::pi * k / modes);
        law.means[k][1] = 2 * std::sin(2 * std::numbers::pi * k / modes);
    }
    return law;
}

double rate(const Mixture& law, bool reverse, Scalar precision, Count particles) {
    constexpr int steps = 500;
    Dynamics dynamics{Preset{}, law.dimension(), even_times(0, 1, steps), {1, Purpose::forward_noise}, {}};
    if (reverse) {
        dynamics.times = even_times(1, 0, steps);
        dynamics.score = Score{&law, std::vector<double>(law.dimension())};
    }
    const auto integrator = make_euler(dynamics, precision);
    const IdRange ids{
        0, std::max<Count>(integrator->full_load(), particles * 300 / std::llround(dynamics.cost()))};
    Field position("position", precision, ids.count, law.dimension(), ids);
    double best = 0;
    for (int trial = 0; trial < 5; ++trial) {
        draw(reverse ? centred_gaussian(law.dimension()) : law, {1, Purpose::forward_start}, ids, position);
        const Stopwatch watch;
        for (int step = 0; step < steps; step += integrator->window()) {
            integrator->advance(position, ids, step, std::min(steps, step + integrator->window()));
        }
        best = std::max(best, 1e-6 * steps * static_cast<double>(ids.count) / watch.seconds());
    }
    return best;
}

void report(const char* name, const Mixture& law, bool reverse, Count particles) {
    std::printf("%-32s %10.2f %10.2f\n", name, rate(law, reverse, Scalar::float32, particles),
                rate(law, reverse, Scalar::float64, particles));
}

}  // namespace
}  // namespace driftback

int main(int argc, char** argv) {
    using namespace driftback;
    const Backend backend;
    const Count particles = argc > 1 ? std::llround(std::stod(argv[1])) : 50000;
    std::printf("%s, %d host threads\n%-32s %10s %10s\n", backend_name().c_str(), host_threads(),
                "million particle-steps a second", "float32", "float64");
    report("forward, d = 2", ring(8, 2), false, particles);
    report("reverse, 8 modes, d = 2", ring(8, 2), true, particles);
    report("reverse, 1000 modes, d = 2", ring(1000, 2), true, particles);
    report("forward, d = 1024", ring(8, 1024), false, particles);
    report("reverse, 8 modes, d = 64", ring(8, 64), true, particles);
    report("reverse, 8 modes, d = 1024", ring(8, 1024), true, particles);
}
