#pragma once

#include <cstdint>
#include <vector>

#include "dynamics/probe.hpp"

namespace driftback {

/// Whether the formulas are affine in the variables, given whether the score that they may call is.
bool is_affine(const Exprs& formulas, bool affine_score);

/// The supremum over a box of how fast a vector field changes, at one time after another. Unless the field is
/// affine it is an estimate from below: the best of a sample, of points between its points, and of those that
/// were best at the last time, refined by local ascent. Go from late times to early ones, since sharp peaks
/// grow out of broad ones.
class LipschitzSearch {
public:
    enum class Kind {
        two_sided,  // the largest singular value of the Jacobian
        one_sided,  // the largest eigenvalue of its symmetric part
    };

    /// `box` has the lower and the upper corner. With no rows, each sample's own is used.
    LipschitzSearch(const ScoreInUse& field, Kind kind, bool affine, Points box, std::uint64_t seed);

    double operator()(const Points& sample, double t);

private:
    struct Climber {
        std::vector<double> x;
        double value;
        double reach;  // of its next tries, as a share of the box
    };

    std::vector<double> values_at(const Points& x, const Points& box, double t);
    Points candidates(const Points& sample, const Points& box);
    void climb(const Points& box, double t);
    double random() { return uniform({seed_, Purpose::supremum_search}, drawn_++); }

    int d_;
    Probe probe_;
    Kind kind_;
    bool affine_;
    Points box_;
    std::uint64_t seed_;
    std::uint64_t drawn_ = 0;
    std::vector<Climber> climbers_;
};

}  // namespace driftback
