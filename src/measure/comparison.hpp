#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "core/field.hpp"
#include "model/mixture.hpp"
#include "model/units.hpp"
#include "parallel/gather.hpp"

namespace driftback {

/// An ensemble and the data that it is measured against. Every measure of one is collective, and gives the
/// same bits for any number of ranks and threads.
struct Comparison {
    const Communicator& comm;
    const Field& position;
    const Mixture& law;        // what a perfect sampler would draw from
    const Mixture& reference;  // the same law, or rows that were held out of it
    Units units;               // distances are in these
    std::uint64_t seed = 0;
    int repeats = 8;
    /// Called on all ranks together with the share of a measure that is done.
    std::function<void(double)> progress = [](double) {};

    Count particles() const { return position.total(); }
    bool held_out() const { return &reference != &law; }
    int dimension() const { return position.width(); }

    /// Draws of the reference, in `units`.
    Points draw_reference(IdRange ids) const;
};

/// One evaluation of a statistic, by a group of ranks that all hold the same sample.
struct Trial {
    const Communicator& group;
    IdRange ids;  // no two trials share any: for the trial's own draws
    int index;
    bool is_floor;  // the sample is drawn from the law instead of taken from the ensemble
    Points sample;  // in the comparison's units
};

/// A row of `width` numbers for each trial.
struct Trials {
    Points measured;
    Points floor;
};

struct TrialPlan {
    Count points;  // in each sample
    int measured;  // samples of the ensemble: consecutive ranges of ids, starting over when they run out
    int floors;
    int width = 1;
};

/// Shares the trials among groups of ranks.
Trials run_trials(const Comparison& comparison, TrialPlan plan,
                  const std::function<std::vector<double>(Trial&)>& statistic);

}  // namespace driftback
