#pragma once

// A pilot runs a few particles twice on the same Brownian paths, with steps h and h/2. A quantity Q that
// converges with order p then has the error (Q_h − Q_(h/2)) / (1 − 2^−p).

#include <array>
#include <vector>

#include "dynamics/dynamics.hpp"
#include "model/units.hpp"

namespace driftback {

/// The error of time stepping in one final quantity, as a pilot sees it. It is NaN if the pilot cannot tell.
struct Bias {
    double value;
    double error;
    double size;    // of the quantity itself
    double spread;  // its sampling error times √particles
};

struct PilotResult {
    Count particles = 0;
    // In the user's units, and of the survivors.
    std::vector<Bias> mean = {};
    std::vector<Bias> deviation = {};
    std::vector<Bias> observables = {};
    std::vector<Bias> exits = {};  // with absorbing walls: the survival, and the time inside
    double relative_rate_error = 0;
    double path_error = 0;               // the root mean square distance between the two runs' end points
    double standardised_path_error = 0;  // the same, in the SDE's units
};

struct PilotEnd {
    Points values;  // the position, then the observables
    Points exit_steps;
};

/// From the ends of the coarse and the fine run.
PilotResult assess_pilot(const Dynamics& dynamics, const Units& units, std::array<PilotEnd, 2> ends);

}  // namespace driftback
