#pragma once

#include <functional>
#include <vector>

#include "dynamics/dynamics.hpp"
#include "model/time_structure.hpp"

namespace driftback {

/// One equation and scheme, with any number of steps. The nominal steps are those that a deck counts. More
/// are added between them for the equation's features in time.
struct StepFamily {
    Dynamics dynamics;  // with only the first and the last time
    std::function<std::vector<double>(int steps)> nominal_times;
    TimeStructure time_structure = {};
    double cell_share = 0.1;  // see TimeStructure::fitted

    struct Member {
        Dynamics dynamics;
        std::vector<int> nominal;  // the place of each nominal time among its times
    };
    Member on(std::vector<double> nominal) const;
    Member with_steps(int steps) const { return on(nominal_times(steps)); }

    /// For a number of steps that the deck gave: the features that those can follow are left to them, and
    /// cells get fewer. Returns false if even so there would be far more steps than were asked for; the
    /// smooth features are then left out.
    bool fit_to(int steps);
};

/// The same run with each step cut in two.
Dynamics refined(Dynamics dynamics);

/// Of an equation's coefficients, of what its observables gather along a path, and of `more` formulas.
TimeStructure time_structure_of(const Sde& sde, const Observables& observables, const Mixture& start,
                                const Exprs& more = {});

}  // namespace driftback
