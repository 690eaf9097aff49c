#pragma once

#include <vector>

#include "formula/interval.hpp"
#include "model/domain.hpp"
#include "model/mixture.hpp"
#include "model/sde.hpp"

namespace driftback {

/// The largest equation whose Jacobian is formed.
inline constexpr int most_analysed_dimension = 64;

/// Where an equation's particles roughly are, judged from its start. Tests of the equation are made there and
/// on these scales, so that none depends on the user's units.
struct Typical {
    std::vector<Interval> bounds;  // from walls and `nonnegative`
    std::vector<double> centre;
    std::vector<double> start_floor;  // below which next to no particle starts
    std::vector<double> size;         // positive
    std::vector<double> noise;        // √a_cc
    std::vector<double> travel;       // by the drift
    Points probes;                    // within the bounds, each followed by a time

    Typical(const Sde& sde, const Domain& domain, const Mixture& start);

    int dimension() const { return static_cast<int>(centre.size()); }

    /// The expression with a number for each variable that cancels out of it.
    Expr reduced(Expr expr) const;
    /// The same for one variable, which the caller may know to be `positive`.
    Expr without(const Expr& expr, int variable, bool positive = false) const;
};

}  // namespace driftback
