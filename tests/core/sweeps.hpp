#pragma once

// Runs single sweeps where kernels run, and brings their results to the host.

#include <vector>

#include "core/field.hpp"
#include "core/streams.hpp"
#include "model/mixture.hpp"
#include "model/preset.hpp"

namespace driftback::test {

enum class Function { minus_two_log, sin_pi, cos_pi, exp2_nonpositive };

/// The arguments are rounded to the precision, in place.
std::vector<double> evaluate(Function function, Scalar precision, std::vector<double>& arguments);

/// For each id, the normals of `steps` steps from `first_step`, one step after another.
Points path_normals(Scalar precision, Stream stream, IdRange ids, int components, int first_step, int steps);

/// The points are rounded to the precision, in place.
Points exact_score(Scalar precision, const Mixture& law, const Preset& sde, double t, Points& points);

}  // namespace driftback::test
