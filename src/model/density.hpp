#pragma once

#include <functional>
#include <vector>

#include "core/lanes.hpp"
#include "core/streams.hpp"
#include "model/mixture.hpp"

namespace driftback {

/// The density of a mixture that has one, on the threads of the host.
class Density {
public:
    explicit Density(Mixture law);

    /// Roughly the nanoseconds for a point.
    double cost() const;

    std::vector<double> logarithm(const Points& points) const;
    /// For each point a mode drawn from the posterior p(k | x). The points have ids from `first_id` on.
    std::vector<Count> modes(const Points& points, Stream stream, Count first_id) const;

private:
    /// Shows `visit` some of the rows, each mode's term of their density over the largest term, the sum of
    /// those, and the logarithm of the largest.
    using Visit = std::function<void(IdRange, const std::vector<Lanes>&, const Lanes&, const Lanes&)>;
    void for_terms(const Points& points, const Visit& visit) const;
    Lanes logits(const PointLanes& x, Count mode) const;

    Mixture law_;
    Points half_precisions_;
    std::vector<double> levels_;  // the logarithm of each mode's term at its mean
};

}  // namespace driftback
