// Times the kernels alone, with no MPI, PETSc or HDF5: millions of particle-steps a second.
// Usage: kernel_benchmark [SECONDS FOR EACH TRIAL]

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>

#include "core/backend.hpp"
#include "core/stopwatch.hpp"
#include "dynamics/integrator.hpp"
#include "formula/parser.hpp"
#include "model/draw.hpp"
#include "problems.hpp"

namespace driftback {
namespace {

constexpr int steps = 500;

/// The same formulas for each component, in which x is that component.
Dynamics typed(const std::string& drift, const std::string& diffusion, int dimension,
               Method method = Method::euler) {
    Exprs f;
    Exprs g;
    for (const Expr& x : variables(dimension)) {
        const Names names = [&](const std::string& name) {
            return name == "t" ? Expr::clock(Clock::time) : x;
        };
        f.push_back(parse_formula(drift, names));
        g.push_back(parse_formula(diffusion, names));
    }
    return {{f, diagonal_columns(g)}, even_times(0, 1, steps), 1, method};
}

double rate(const Dynamics& dynamics, Scalar precision, double seconds) {
    Integrator integrator(dynamics, precision);
    double best = 0;
    Count particles = integrator.full_load();
    for (int trial = 0; trial < 6; ++trial) {
        const IdRange ids{0, particles};
        Field position("position", precision, ids.count, dynamics.dimension(), ids);
        draw(centred_gaussian(dynamics.dimension()), {1, Purpose::forward_start}, ids, position);
        const Stopwatch watch;
        for (int step = 0; step < steps; step += integrator.window()) {
            integrator.advance({&position}, ids, step, std::min(steps, step + integrator.window()));
        }
        const double each = static_cast<double>(particles) / watch.seconds();
        best = std::max(best, 1e-6 * steps * each);
        particles =
            ceil_div(1 + std::llround(each * seconds), integrator.full_load()) * integrator.full_load();
    }
    return best;
}

}  // namespace
}  // namespace driftback

int main(int argc, char** argv) {
    using namespace driftback;
    const Backend backend;
    const double seconds = argc > 1 ? std::stod(argv[1]) : 0.05;
    std::printf("%s, %d host threads\n%-32s %10s %10s\n", backend_name().c_str(), host_threads(),
                "million particle-steps a second", "float32", "float64");
    const auto report = [&](const char* name, const Dynamics& dynamics) {
        std::printf("%-32s %10.2f %10.2f\n", name, rate(dynamics, Scalar::float32, seconds),
                    rate(dynamics, Scalar::float64, seconds));
    };
    report("forward, d = 2", preset(ring(8, 2), steps, false));
    report("the same, typed", typed("-(0.1 + 19.9*t)*x/2", "sqrt(0.1 + 19.9*t)", 2));
    report("double well, d = 1", typed("x - x^3", "0.5*sqrt(1 + x^2)", 1));
    report("the same by weak2", typed("x - x^3", "0.5*sqrt(1 + x^2)", 1, Method::weak2));
    report("reverse, 8 modes, d = 2", preset(ring(8, 2), steps, true));
    report("reverse, 1000 modes, d = 2", preset(ring(1000, 2), steps, true));
    report("forward, d = 1024", preset(ring(8, 1024), steps, false));
    report("reverse, 8 modes, d = 64", preset(ring(8, 64), steps, true));
    report("reverse, 8 modes, d = 1024", preset(ring(8, 1024), steps, true));
}
