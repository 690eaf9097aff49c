#pragma once

// Memorization. A sample is a copy if its nearest row is under a third as far as the second nearest (Yoon et
// al. 2023).

#include <optional>
#include <vector>

#include "measure/estimate.hpp"
#include "metrics/comparison.hpp"
#include "transport/kd_tree.hpp"

namespace driftback {

/// The rows of a table that a model has seen. Nothing communicates.
class NearestRows {
public:
    struct Match {
        Count row;  // the first of the table that has those numbers
        double distance;
        bool copy;
    };

    /// `places` gives each row of the table its place in `distinct`, or −1. The result points to `unseen`,
    /// which are rows that were held out.
    NearestRows(const Points& distinct, const std::vector<Count>& places, const Points* unseen = nullptr);

    std::vector<Match> match(const Points& samples) const;
    /// How many samples can be matched in about so many seconds of one core.
    Count affordable(double seconds) const;

    /// The share of copies among rows that the model has not seen: those held out if there are enough, or
    /// else each row against the others.
    Estimate share_by_chance() const;
    bool can_tell() const { return tree_.points().size() > 2; }

private:
    KdTree tree_;
    std::vector<Count> first_rows_;  // of each distinct row
    std::vector<Count> seen_;        // the places of the rows that were not held out
    std::vector<bool> repeated_;
    const Points* unseen_;
};

struct Copies {
    Estimate share;
    Estimate by_chance;
    /// The rows that are some sample's nearest. A sampler that has collapsed tells of no more than these.
    Count rows_near = 0;

    /// Whether the share is clearly above chance, and large enough to matter.
    bool notable() const;
};

Copies copies_of(const Comparison& comparison);

}  // namespace driftback
