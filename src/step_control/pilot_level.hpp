#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "dynamics/dynamics.hpp"
#include "formula/interval.hpp"
#include "model/units.hpp"

namespace driftback {

/// The places of the final quantities that a pilot follows. Moments and observables are the survivors'.
struct Quantities {
    int dimension;
    int observables;
    bool exits;

    explicit Quantities(const Dynamics& dynamics)
        : dimension(dynamics.dimension()),
          observables(static_cast<int>(dynamics.observables.names.size())),
          exits(dynamics.domain.absorbs()) {}

    static int mean(int c) { return c; }
    int deviation(int c) const { return dimension + c; }
    int observable(int k) const { return 2 * dimension + k; }
    // These three only with absorbing walls.
    int survival() const { return observable(observables); }
    int time_inside() const { return survival() + 1; }
    int log_rate() const { return survival() + 2; }
    /// The root mean square distance between the two runs' end points, and then the same in the SDE's units.
    int path() const { return survival() + (exits ? 3 : 0); }
    int count() const { return path() + 2; }
    /// The first so many must meet the goal.
    int with_goal() const { return exits ? log_rate() : path(); }
};

/// One pair of runs on the same Brownian paths. The fine one has each step of the coarse one cut in two.
struct PilotLevel {
    int steps = 0;     // nominal
    int halvings = 0;  // of those, for the coarse run
    Count particles = 0;
    int taken = 0;  // by the coarse run, with those added for the equation's features in time
    bool diverged = false;
    // For each quantity, in the user's units. A difference is NaN if the pilot cannot tell.
    std::vector<double> difference = {};
    std::vector<double> error = {};
    std::vector<double> value = {};
    std::vector<double> spread = {};  // the sampling error times √particles

    double resolution() const { return std::ldexp(steps, halvings); }
};

struct PilotEnd {
    Points values;                   // the position, then the observables
    std::vector<double> exit_times;  // NaN for a survivor; empty with no absorbing wall
};

/// Fills in the level's quantities, from the ends of the coarse and the fine run.
void compare_ends(PilotLevel& level, const Dynamics& dynamics, const Units& units,
                  const std::array<PilotEnd, 2>& ends);

/// For each component, where all but a few stray particles are.
std::vector<Interval> bulk_of(const Points& values, int dimension);

}  // namespace driftback
