#pragma once

#include <cstdint>
#include <functional>

#include "core/field.hpp"
#include "metrics/reference.hpp"
#include "model/units.hpp"
#include "parallel/gather.hpp"

namespace driftback {

class NearestRows;

/// A sample of independent rows, and the data that it is measured against. Every measure of one is
/// collective, and gives the same bits for any number of ranks and threads.
struct Comparison {
    const Communicator& comm;
    const Field& position;
    const Reference& reference;
    Units units;  // distances are in these
    std::uint64_t seed = 0;
    int repeats = 8;  // the fewest trials behind a floor
    /// Called on all ranks together with the share of a measure that is done.
    std::function<void(double)> progress = [](double) {};
    /// The chance that one measure's test tells a perfect sampler from the data. With 0 there is no test.
    double false_alarms = 0;
    Count points = 0;                   // in a transport problem
    const NearestRows* rows = nullptr;  // that the sample may have copied

    Count particles() const { return position.total(); }
    int dimension() const { return position.width(); }
    bool against(Reference::Kind kind) const { return reference.kind() == kind; }
};

}  // namespace driftback
