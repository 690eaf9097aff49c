#pragma once

#include <optional>

#include "app/checkpoints.hpp"
#include "app/json.hpp"
#include "app/run_folder.hpp"
#include "deck/problem.hpp"

namespace driftback {

inline constexpr int summary_format = 1;

/// The stage in which a checkpoint was written, or the last one before it if that had not begun.
std::string stage_reached(const Manifest& manifest);

/// Runs the problem's stages, from the start or from a checkpoint, and writes their snapshots and
/// checkpoints. Returns the summary. On a request to stop it writes a checkpoint and throws an Error with
/// that status.
Json run_stages(const Communicator& comm, const Problem& problem, const Provenance& run, RunFolder& folder,
                Checkpoints& checkpoints, std::optional<Restored> restored);

}  // namespace driftback
