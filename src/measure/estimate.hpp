#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>

#include "transport/transport.hpp"

namespace driftback {

/// A number with its standard error, or the reason why there is none.
struct Estimate {
    double value = 0;
    double error = 0;
    std::string reason;
    std::optional<double> step_error = {};

    static Estimate withheld(std::string why) { return {0, 0, std::move(why)}; }
    bool exists() const { return reason.empty(); }
};

/// The sample standard deviation.
double deviation_of(std::span<const double> values);

/// The mean of at least two independent values.
Estimate mean_of(std::span<const double> values);

/// A distance between the ensemble and the data, beside its floor: what a perfect sampler would score.
struct Distance {
    Estimate estimate;
    Estimate floor;
    Count points = 0;
    std::optional<double> gap;                // the widest relative gap of the certificates
    std::optional<Certificate> bracket = {};  // if the clouds were lumped
    /// If it has a test, the value above which the sample differs from the data.
    std::optional<double> threshold = {};
    /// Whether a sample with too little spread can score below the floor.
    bool may_undercut = false;
    std::optional<int> column = {};  // if it is that of one column

    static Distance withheld(std::string why) { return {Estimate::withheld(std::move(why)), {}, 0, {}}; }

    /// √max(0, value² − floor²)
    Estimate excess() const;
    /// The excess at the threshold: the least difference that the test sees.
    double resolution() const;
    /// The excess over the resolution. The test fails above 1.
    double strength() const;
    void scale(double factor);
};

}  // namespace driftback
