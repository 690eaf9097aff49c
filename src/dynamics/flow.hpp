#pragma once

#include "model/sde.hpp"

namespace driftback {

/// The probability flow dx/dt = u = f − ½ (∇ · a + a s), with one more variable that gathers ∫ ∇ · u dt. Then
/// log q(x) at the start is log q at the end plus that integral.
///
/// The divergence comes from central differences, a millionth of `lengths` wide, so it needs double
/// precision. It is taken along every axis, or else is Hutchinson's estimate from so many `probes` of random
/// signs, which read `probes` · d normals.
Sde flow_with_divergence(const Sde& sde, const Exprs& score, const Exprs& lengths, int probes);

}  // namespace driftback
