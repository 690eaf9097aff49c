#pragma once

// What an SDE's formulas do along one axis: where the mass is stopped, and where they are singular or jump.

#include "formula/tape.hpp"
#include "grid/problem.hpp"

namespace driftback {

/// How the variable's own drift and variance behave toward a point, from one side.
struct WallBehaviour {
    double power = 0;       // the variance goes like the depth to this power
    double mass_power = 1;  // and, if the wall reflects, the mass within that depth
    bool uniform = false;   // whether it is the same at every time and all along the wall
    bool noiseless = false;
    bool singular_drift = false;
    bool pushes_in = false;  // by a drift that does not vanish there, at some time and place
    bool pushes_out = false;
    bool closed = false;      // nothing crosses it
    double layer = HUGE_VAL;  // the depth to which an outward drift holds the mass against it

    /// The noise vanishes so fast that no path arrives.
    bool natural() const { return power >= 1.9; }
    /// The noise vanishes so slowly that paths rest there, unless a wall of the domain reflects them.
    bool sticky() const { return power > 0.05 && power <= 0.99 && !singular_drift; }
    /// The density, or the chance of arriving, goes like a power of the depth.
    bool singular() const { return singular_drift || (std::abs(power) > 0.05 && !natural()); }
};

class Landmarks {
public:
    Landmarks(const GridProblem& problem, int axis);

    /// Toward a lower or an upper wall.
    WallBehaviour toward(double at, int high);

    /// How far the box can reach on a side: to a wall of the domain, a side that the deck sets, or the first
    /// point beyond the data that nothing crosses. That point reflects. The zero of a nonnegative variable is
    /// open if paths go on below it. With no such point the side is infinite.
    Wall limit(int high);

    /// The points within the range at which a coefficient jumps or has a kink, or the noise vanishes; rising.
    std::vector<double> breaks(Interval range);

    /// The ranges over which the drift or the noise changes smoothly, by enough to matter, but within less
    /// than `width`. A coarse grid could pass over them and show no sign. `pieces` lie between the breaks.
    std::vector<Interval> thin_features(const std::vector<Interval>& pieces, double width) const;

    /// Whether a coefficient jumps or has a kink along a surface that is not normal to an axis, or that
    /// moves.
    bool has_oblique_breaks() const;

private:
    std::vector<double> roots(double from, double to) const;

    const GridProblem& problem_;
    int axis_;
    Exprs own_;  // the drift and the variance
    Tape tape_;
    Points probes_;  // states, each followed by a time
    Interval means_;
    double deviation_ = 0;  // the largest of a mode
};

}  // namespace driftback
