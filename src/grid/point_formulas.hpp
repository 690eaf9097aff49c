#pragma once

#include <memory>

#include "dynamics/engine.hpp"
#include "grid/grid.hpp"

namespace driftback {

/// Evaluates formulas at fixed points, in double precision, where kernels run.
class PointFormulas {
public:
    PointFormulas(const Exprs& formulas, const Points& points);

    bool depends_on_time() const { return timed_; }
    /// A row for each point.
    Points at_time(double t);

private:
    Field points_;
    Field values_;
    std::unique_ptr<Engine> engine_;
    bool timed_;
};

Points centres_of(const Grid& grid, IdRange ids);

}  // namespace driftback
