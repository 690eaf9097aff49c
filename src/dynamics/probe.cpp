#include "dynamics/probe.hpp"

#include <utility>

namespace driftback {

Probe::Probe(int dimension, const ScoreInUse& formulas) : width_(static_cast<int>(formulas.formula.size())) {
    Routine routine{{dimension, width_}, {}, {}, formulas.source};
    for (int k = 0; k < width_; ++k) routine.assignments.push_back({dimension + k, formulas.formula[k]});
    engine_ = make_engine(routine, {}, Scalar::float64);
}

Points Probe::operator()(const Points& x, double t) {
    const IdRange ids{0, x.size()};
    Field points("probed", Scalar::float64, ids.count, x.dimension, ids);
    Field values("probe's values", Scalar::float64, ids.count, width_, ids);
    points.set_points(0, x);
    if (std::exchange(time_, t) != t) engine_->set_times({t, t});
    engine_->run({&points, &values}, ids, 0, 1);
    return values.points(ids);
}

}  // namespace driftback
