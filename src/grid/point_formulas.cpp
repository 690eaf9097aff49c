#include "grid/point_formulas.hpp"

#include "formula/calculus.hpp"

namespace driftback {

PointFormulas::PointFormulas(const Exprs& formulas, const Points& points)
    : points_("points", Scalar::float64, points.size(), points.dimension, {0, points.size()}),
      values_("values", Scalar::float64, points.size(), static_cast<int>(formulas.size()),
              {0, points.size()}),
      timed_(contains(formulas, Expr::clock(Clock::time))) {
    points_.set_points(0, points);
    Routine routine{{points.dimension, values_.width()}, {}};
    for (int k = 0; k < values_.width(); ++k)
        routine.assignments.push_back({points.dimension + k, formulas[k]});
    engine_ = make_engine(routine, {0, 0}, Scalar::float64);
}

Points PointFormulas::at_time(double t) {
    engine_->set_times({t, t});
    engine_->run({&points_, &values_}, points_.owned(), 0, 1);
    return values_.points(points_.owned());
}

Points centres_of(const Grid& grid, IdRange ids) {
    Points centres(ids.count, grid.dimension());
    grid.for_cells(ids, [&](Count k, const int* index) {
        for (int a = 0; a < grid.dimension(); ++a) centres[k][a] = grid.axes[a].centre(index[a]);
    });
    return centres;
}

}  // namespace driftback
