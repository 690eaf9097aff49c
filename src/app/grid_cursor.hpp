#pragma once

// The grid's part of a checkpoint's cursor, and back.

#include "app/json.hpp"
#include "grid/pass.hpp"
#include "grid/refinement.hpp"

namespace driftback {

Json json_of(const GridPass::Progress& progress);
Json json_of(const GridJob& job);
Json json_of(const Refinement& refinement);

GridPass::Progress pass_progress_in(const Json& json);
GridJob job_in(const Json& json);
Refinement refinement_in(const Json& json);

/// From a cursor of checkpoint formats 1 and 2, whose passes were a coarse and a fine one in each direction.
/// A fine pass goes on, and coarse ones are made again. "finished_forward" is the progress of a fine forward
/// pass that was over, from which its figures can be read again.
Json migrated_grid_cursor(Json cursor, const Grid& grid, double t_end);

}  // namespace driftback
