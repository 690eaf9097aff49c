#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "learn/tasks.hpp"
#include "score/score.hpp"
#include "step_control/paths.hpp"

namespace driftback {

/// Paths are observed at so many times, evenly spaced after 0.
inline constexpr int path_times = 100;

/// How many paths there are to train on. An eighth as many more are for tests.
inline Count path_count(int dimension) {
    return std::clamp<Count>((1 << 24) / path_times / dimension, 256, 1 << 15);
}

struct PathObservation {
    std::vector<int> components;
    double noise = 0;  // in the user's units
};

/// Tasks whose x is the time. With `exact`, for an SDE that has exact transitions, they have an oracle unless
/// the data have over 64 modes or 8 dimensions.
std::unique_ptr<TaskSource> make_path_tasks(Process process, const std::optional<ExactLaw>& exact,
                                            const Units& units, const PathObservation& observation,
                                            TaskSizes sizes);

}  // namespace driftback
