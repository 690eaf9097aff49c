#pragma once

#include <optional>
#include <vector>

#include "deck/problem.hpp"
#include "io/snapshot.hpp"
#include "metrics/copies.hpp"

namespace driftback {

/// The rows in use, if the data are a table. It points into them.
std::optional<NearestRows> nearest_rows_of(const Data& data);

/// `nearest_row` and `nearest_distance` for a snapshot of finished samples, if the run counts their copies.
std::vector<Snapshot::Extra> nearest_row_extras(const Problem& problem, const Field& position);

}  // namespace driftback
