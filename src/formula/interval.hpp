#pragma once

#include "formula/op.hpp"

namespace driftback {

struct Interval {
    double low = 0;
    double high = 0;

    double width() const { return high - low; }
};

/// Interval arithmetic: it holds every real value that `compute` gives for arguments in these intervals.
Interval enclose(Op op, Interval a, Interval b, Interval c);

/// Tighter than the product of an interval with itself.
Interval enclose_square(Interval a);

}  // namespace driftback
