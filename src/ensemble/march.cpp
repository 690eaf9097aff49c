#include "ensemble/march.hpp"

#include <algorithm>
#include <limits>

#include "core/interrupt.hpp"
#include "core/stopwatch.hpp"

namespace driftback {
namespace {

/// A launch this long hides its own overhead, and leaves ranks little to wait for when they meet.
constexpr double launch_seconds = 0.004;

}  // namespace

std::optional<Breakdown> earliest(const Communicator& comm, std::optional<Breakdown> mine) {
    if (!comm.any(mine.has_value())) return std::nullopt;
    const Divergence first =
        std::ranges::min(comm.concatenate(mine ? std::vector{mine->divergence} : std::vector<Divergence>{}));
    const bool owner = mine && mine->divergence == first;
    Points sites(0, static_cast<int>(comm.reduced<Count>(owner ? mine->sites.dimension : 0, MPI_MAX)));
    sites.values = comm.concatenate(owner ? mine->sites.values : std::vector<double>{});
    return Breakdown{first, sites};
}

March::March(const Communicator& comm, Count particles, const Marks& marks)
    : comm_(comm), frontier_(comm.owned(particles), marks) {
    survey();
}

March::Marks March::marks() const {
    Marks marks;
    for (const Frontier::Mark& mark : comm_.concatenate(frontier_.marks())) {
        if (marks.empty() || marks.back().step != mark.step) marks.push_back(mark);
    }
    return marks;
}

std::optional<Breakdown> March::advance(Integrator& integrator, Particles particles, int goal,
                                        double seconds) {
    std::optional<Breakdown> breakdown;
    comm_.together([&] { breakdown = work(integrator, particles, goal, seconds); });
    survey();
    return earliest(comm_, breakdown);
}

/// A window of steps and a batch of particles at a time.
std::optional<Breakdown> March::work(Integrator& integrator, Particles particles, int goal, double seconds) {
    const int window = integrator.window();
    const Count load = integrator.full_load();
    const Stopwatch watch;
    do {
        const int to = std::min(goal, (std::min(goal, local_slowest()) / window + 1) * window);
        const std::optional<Frontier::Run> run = frontier_.first_behind(to);
        if (!run) break;
        const double loads = rate_ * launch_seconds / (to - run->step) / static_cast<double>(load);
        const IdRange batch{run->ids.first, std::min(run->ids.count, load * (1 + static_cast<Count>(loads)))};
        const Stopwatch launch;
        if (const auto divergence = integrator.advance(particles, batch, run->step, to)) {
            return Breakdown{*divergence, integrator.sites_of(particles, *divergence, run->step)};
        }
        rate_ = static_cast<double>(batch.count) * (to - run->step) / std::max(launch.seconds(), 1e-6);
        frontier_.move(batch, to);
    } while (watch.seconds() < seconds && !stop_requested());
    return std::nullopt;
}

int March::local_slowest() const {
    int slowest = std::numeric_limits<int>::max();
    for (const Frontier::Run& run : frontier_.runs()) slowest = std::min(slowest, run.step);
    return slowest;
}

void March::survey() {
    std::array<Count, 2> extremes = {-local_slowest(), 0};
    double done = 0;
    for (const auto& [ids, step] : frontier_.runs()) {
        extremes[1] = std::max<Count>(extremes[1], step);
        done += static_cast<double>(ids.count) * step;
    }
    comm_.reduce(std::span<Count>(extremes), MPI_MAX);
    slowest_ = static_cast<int>(-extremes[0]);
    fastest_ = static_cast<int>(extremes[1]);
    particle_steps_ = comm_.reduced(done, MPI_SUM);
}

}  // namespace driftback
