#pragma once

// Arrays of the State. Every function is collective.

#include <functional>
#include <string>

#include "dynamics/integrator.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// Makes or replaces an array of these rows, all of which every rank has.
void store_whole(const Communicator& comm, State& state, const std::string& name, const Points& rows,
                 Scalar type = Scalar::float64);
Points load_whole(const Communicator& comm, const State& state, const std::string& name);

/// Makes or replaces an array whose owned rows come from `rows`, a piece at a time.
void store_rows(const Communicator& comm, State& state, const std::string& name, Scalar type, Count total,
                int width, const std::function<Points(IdRange)>& rows);

/// The arrays of a stage's samples have this name, and then the step.
inline std::string sample_prefix(const std::string& stage) {
    return stage + "_sample_";
}

/// Keeps the survivors among the first particles, as one of so many samples that share a bounded memory.
void keep_sample(const Communicator& comm, State& state, const std::string& name, Particles particles,
                 int samples);

}  // namespace driftback
