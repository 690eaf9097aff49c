#pragma once

#include "formula/interval.hpp"
#include "grid/problem.hpp"

namespace driftback {

/// Where trial particles go along one axis.
struct Reach {
    Interval seen{HUGE_VAL, -HUGE_VAL};
    Interval padded{HUGE_VAL, -HUGE_VAL};  // farther, for the tails that so few particles miss
    Interval bulk{HUGE_VAL, -HUGE_VAL};    // holds the middle 90% at every time
    Interval last{};                       // and this at the end
    double early = 0;                      // the width of that at T/20
};

inline void cover(Interval& range, double low, double high) {
    range = {std::min(range.low, low), std::max(range.high, high)};
}

/// From a thousand particles between the walls, all of which reflect or wrap. For a steady state they are
/// also run hotter and for longer, so that they find the wells nearby. There is none if they do not stay
/// finite.
std::optional<std::vector<Reach>> scout(const GridProblem& problem, const std::vector<Walls>& walls);

}  // namespace driftback
