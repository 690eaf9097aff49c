#pragma once

// Keeping some of a table's rows back. Each row draws a lot, and those with the least lots are kept back.

#include <cstdint>
#include <span>
#include <vector>

#include "core/points.hpp"
#include "core/streams.hpp"

namespace driftback {

/// A hash of a row's numbers. Which rows are held out depends on it, so it must never change.
std::uint64_t content_of(std::span<const double> row);

/// Lots that do not depend on the order of the rows. Equal rows share one, so that a repeated record is on
/// one side only. A row that is common enough to be a value of a discrete law has several, and is on both.
std::vector<double> lots_by_content(const Cloud& rows, Stream stream);

struct RowSplit {
    /// A point for each lot that has weight, in the order of the lots. The weights sum to 1.
    Cloud lots;
    Count held_lots = 0;
    /// The rows that are kept back: `count` of them, and the rest of the last one's lot.
    std::vector<Count> held_rows;

    /// The distinct points of either side.
    Cloud held() const;
    Cloud rest() const;
    bool has_both_sides() const { return held_lots > 0 && held_lots < lots.points.size(); }
};

RowSplit split_rows(const Cloud& rows, const std::vector<double>& lots, Count count);

}  // namespace driftback
