#pragma once

#include <span>
#include <vector>

#include "formula/expr.hpp"
#include "model/mixture.hpp"

namespace driftback {

/// Times of steps, among which are those that were asked for.
struct StepTimes {
    std::vector<double> times;
    std::vector<int> nominal;  // the place of each of those
    double pole_gap = 0;       // nothing happens within this of a pole
};

/// What formulas do between the times 0 and T. No error estimate sees what every step passes over, so steps
/// must end on all of these times. Each list rises.
struct TimeStructure {
    double t_end = 1;
    std::vector<double> breaks = {};    // jumps and kinks
    std::vector<double> poles = {};     // where a formula has no bound
    std::vector<double> features = {};  // between which all is nearly straight: they outline smooth pulses
    double pole_power = 0;              // of the strongest pole that is integrable
    bool complete = true;               // false if there were more breaks than `most_breaks`

    static constexpr std::size_t most_breaks = 100'000;

    /// The formulas are looked at near the mean of `start`.
    static TimeStructure of(std::span<const Expr> formulas, double t_end, const Mixture& start);

    bool empty() const { return breaks.empty() && poles.empty() && features.empty(); }

    /// With only the features that outline something briefer than `length`.
    TimeStructure briefer_than(double length) const;

    /// All of the times, with one just before and one just after each break, for a solver that chooses its
    /// own steps between them.
    std::vector<double> stops() const;

    /// What `fitted` leaves out beside a pole. It shrinks as the steps grow, so that their error includes it.
    double pole_gap(double steps) const;
    /// The share of an integrable pole's integral that lies in that gap.
    double omitted_share(double steps) const;

    /// `nominal`, which may rise or fall, with these times added. Cells shrink geometrically towards a pole.
    /// No cell gets fewer than `share` of the nominal steps, so that more of those refine every cell.
    StepTimes fitted(std::vector<double> nominal, double share) const;
};

/// With each step cut in two.
std::vector<double> halved(const std::vector<double>& times);

}  // namespace driftback
