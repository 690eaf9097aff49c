// Times a stage of the ring in float32 with nothing but Kokkos: its draws, its steps, its records and its
// moments. Usage: stage_benchmark forward|reverse|network PARTICLES STEPS SAMPLE [WEIGHTS] It prints the back
// end and the seconds, and writes the first particles to SAMPLE. That and WEIGHTS, the parameters of the
// default score network, are raw float64.

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <string>

#include "core/backend.hpp"
#include "core/stopwatch.hpp"
#include "dynamics/integrator.hpp"
#include "formula/parser.hpp"
#include "model/draw.hpp"
#include "problems.hpp"
#include "sums/sums.hpp"

namespace driftback {
namespace {

/// DDIM with the network of peers/jax_networks.py.
Dynamics by_network(const Mixture& law, int steps, const char* weights) {
    ScoreNetwork network{{{10, 64, 64, 64, 2}, Activation::silu}, Scalar::float32, Prediction::v};
    network.mlp.parameters.resize(network.mlp.size());
    std::ifstream file(weights, std::ios::binary);
    file.exceptions(std::ios::failbit);
    file.read(reinterpret_cast<char*>(network.mlp.parameters.data()), 8 * network.mlp.size());
    for (const std::string wave : {"sin", "cos"}) {
        for (const std::string frequency : {"1", "2", "4", "8"}) {
            network.time_features.push_back(
                parse_formula(wave + "(" + frequency + " * log(expm1(0.1*t + 9.95*t^2)) / 8)",
                              [](const std::string&) { return Expr::clock(Clock::time); }));
        }
    }
    network.preset = Preset{};
    network.mean = {0, 0};
    network.deviation.assign(2, std::sqrt(law.variance()[0]));
    Dynamics dynamics{reversed(preset_sde({}, 2), score_call(2), 0), even_times(1, 0, steps), 1,
                      Method::euler, std::make_shared<const ScoreNetwork>(network)};
    dynamics.chain = {Chain::Kind::ddim, Preset{}, score_call(2)};
    return dynamics;
}

void record(const Field& position, const Offsets& offsets) {
    PowerSums sums(position.owned(), offsets);
    sums.add({position});
    sums.totals(sums.largest());
}

/// As many records as a run makes by default.
Field run_stage(const Dynamics& dynamics, const Mixture& start, Count particles) {
    const int steps = dynamics.steps();
    const int between = std::max(1, steps / (std::clamp(steps / 500, 1, 10) * 10));
    const Offsets offsets{{0, 0}, {0x1p-6, 0x1p-6}};
    Field position("position", Scalar::float32, particles, 2, {0, particles});
    draw(start, {1, Purpose::forward_start}, position.owned(), position);
    Integrator integrator(dynamics, Scalar::float32);
    for (int step = 0; step < steps; step += between) {
        record(position, offsets);
        integrator.run_through({&position}, position.owned(), step, std::min(steps, step + between),
                               "a particle");
    }
    record(position, offsets);
    extremes_of({position});
    record(position, offsets);
    product_sums({position}, offsets);
    return position;
}

}  // namespace
}  // namespace driftback

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): an abort says enough here
    using namespace driftback;
    const std::string task = argc > 1 ? argv[1] : "";
    if (argc != (task == "network" ? 6 : 5)) {
        std::fputs("usage: stage_benchmark forward|reverse|network PARTICLES STEPS SAMPLE [WEIGHTS]\n",
                   stderr);
        return 2;
    }
    const Backend backend;
    const Count particles = std::stoll(argv[2]);
    const int steps = std::stoi(argv[3]);
    const Mixture law = ring(8, 2);
    const Dynamics dynamics =
        task == "network" ? by_network(law, steps, argv[5]) : preset(law, steps, task == "reverse");
    const Mixture start = dynamics.backward() ? centred_gaussian(2) : law;

    run_stage(dynamics, start, bundle_size);  // a GPU loads each kernel at its first launch
    const Stopwatch watch;
    const Field position = run_stage(dynamics, start, particles);
    std::printf("%s\n%g\n", backend_name().c_str(), watch.seconds());

    const Points sample = position.points(position.owned().overlap({0, 100'000}));
    std::ofstream(argv[4], std::ios::binary)
        .write(reinterpret_cast<const char*>(sample.values.data()), 8 * std::ssize(sample.values));
}
