#pragma once

// Finds the features of a function of the time, however narrow, by bisection with interval arithmetic. To
// scan along a variable, put the time in its place.

#include <functional>
#include <span>
#include <vector>

#include "formula/expr.hpp"
#include "formula/interval.hpp"

namespace driftback {

/// For each part of `exprs` that can jump or have a kink, a piecewise constant function that changes there.
Exprs switches_in(std::span<const Expr> exprs);

/// Whether any of those depends on the state.
bool switches_with_state(std::span<const Expr> exprs);

/// The most variables that any one jump in `exprs` depends on. Kinks do not count.
std::size_t variables_of_jumps(std::span<const Expr> exprs);

/// The first `most` pairs of neighbouring numbers in `range` between which such a function changes.
std::vector<Interval> flips_of(const Expr& piecewise_constant, Interval range, std::size_t most);

/// Samples of a function, dense wherever its integral is uncertain.
class Profile {
public:
    /// It has at most `most` samples besides those at the ends of `pieces`, which rise. What lies between two
    /// pieces is left out.
    Profile(const Expr& function, const std::vector<Interval>& pieces, int most);

    /// Where the function has no bound.
    const std::vector<double>& poles() const { return poles_; }

    /// The mean distance of the function from its mean, plus 1% of the mean's size.
    double variation() const;

    /// The function beside its chord over a cell.
    struct Cell {
        Interval range;
        double missed = 0;  // ∫ |f − chord|
        double peak = 0;    // max |f − chord|
        double rise = 0;    // of the chord, in size
        double mass = 0;    // ∫ |f|
    };
    /// Shows `splits` each piece, and both halves of every cell for which it returns true.
    void bisect(const std::function<bool(const Cell&)>& splits) const;

private:
    struct Sample {
        double at;
        double value;
    };

    static Cell cell_of(std::span<const Sample> samples);
    double integral(const std::function<double(double)>& of_value) const;

    std::vector<std::vector<Sample>> pieces_;
    std::vector<double> poles_;
};

}  // namespace driftback
