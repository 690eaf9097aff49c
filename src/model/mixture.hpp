#pragma once

#include <vector>

#include "core/points.hpp"

namespace driftback {

/// A mixture of Gaussians. Every kind of data is one: a point has no variance, and a table has a mode for
/// each row. A covariance is held as its principal axes and the variances along them.
struct Mixture {
    std::vector<double> weights;  // positive, with sum 1
    Points means;
    Points variances;  // one row that all modes share, or a row for each
    Points axes;       // d unit vectors for each row of `variances`; none means the coordinate axes

    int dimension() const { return means.dimension; }
    Count modes() const { return means.size(); }
    bool rotated() const { return axes.size() > 0; }
    /// The row of `variances` that belongs to a mode.
    Count shape_of(Count mode) const { return variances.size() == 1 ? 0 : mode; }

    bool has_density() const;
    /// Whether the law is a finite set of points.
    bool is_discrete() const;

    /// The mean and the variance of each component.
    std::vector<double> mean() const;
    std::vector<double> variance() const;

    /// One mode alone.
    Mixture mode(Count index) const;
    /// The law of m X + √v ξ.
    Mixture noised(double m, double v) const;
};

/// N(0, variance · I).
Mixture centred_gaussian(int dimension, double variance = 1);

}  // namespace driftback
