#pragma once

#include <optional>

#include "dynamics/integrator.hpp"
#include "ensemble/frontier.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// A step that was not finite, and where it evaluated formulas (see Integrator::sites_of).
struct Breakdown {
    Divergence divergence;
    Points sites;
};

/// Gives every rank the earliest breakdown of any. Collective.
std::optional<Breakdown> earliest(const Communicator& comm, std::optional<Breakdown> mine);

/// Takes an ensemble through its steps in stretches, between any two of which it can be saved. Collective.
class March {
public:
    using Marks = std::vector<Frontier::Mark>;

    /// From the start, or from what `marks` gave on any number of ranks.
    March(const Communicator& comm, Count particles, const Marks& marks = {{0, 0}});

    Marks marks() const;
    /// The fewest and the most steps that any particle has taken.
    int slowest() const { return slowest_; }
    int fastest() const { return fastest_; }
    double particle_steps() const { return particle_steps_; }

    /// Works towards the step `goal` for about `seconds`, or until a request to stop.
    std::optional<Breakdown> advance(Integrator& integrator, Particles particles, int goal, double seconds);

private:
    std::optional<Breakdown> work(Integrator& integrator, Particles particles, int goal, double seconds);
    int local_slowest() const;
    void survey();

    const Communicator& comm_;
    Frontier frontier_;
    int slowest_ = 0;
    int fastest_ = 0;
    double particle_steps_ = 0;
    double rate_ = 0;  // particle-steps a second in this rank's last launch
};

}  // namespace driftback
