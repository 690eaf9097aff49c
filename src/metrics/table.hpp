#pragma once

// The one table of measures, for `[measure]` and `compare`.

#include <string>
#include <variant>
#include <vector>

#include "metrics/copies.hpp"
#include "metrics/modes.hpp"
#include "metrics/neighbours.hpp"

namespace driftback {

/// The chance that the tests of all measures together tell a perfect sampler from the data.
inline constexpr double false_alarm_rate = 0.01;

using Reading = std::variant<Distance, Divergences, ModeShares, Copies>;

/// What a measure must know of the data to say whether it applies.
struct DataTraits {
    int dimension;
    Reference::Kind kind;
    const Mixture* mixture;  // if the data are exactly that
    bool has_rows;           // of a table or a file
    bool may_have_density;
    bool uneven;  // whether the columns' spreads are far apart, in the units of the distances

    static DataTraits of(const Reference& reference, const Units& units);
};

struct Metric {
    std::string name;
    std::string label;
    /// What it cannot see beyond, as in "means and covariances". Nothing if it sees any difference.
    std::string scope;
    Reading (*measure)(const Comparison&);
    /// Why it does not apply, or null.
    const char* (*obstacle)(const DataTraits&);
    /// Whether it is among the defaults, where it applies.
    bool (*usual)(const DataTraits&);
    /// Whether it is a length in the data's units, as W₂ is.
    bool length = false;
    /// Whether it is measured in standard deviations of the data's columns.
    bool standardized = false;
};

/// In the order of a report. Some come twice, since they are measured again in standard deviations.
const std::vector<Metric>& metrics();

/// Those that a user can ask for.
std::vector<std::string> metric_names();
std::vector<std::string> default_metrics(const DataTraits& data);

/// What is measured when these are asked for. Those are added that keep a column from hiding behind another's
/// units, and the copies of a table.
std::vector<const Metric*> plan_of(const std::vector<std::string>& names, const DataTraits& data);

/// One measure of a plan, with its share of the false alarms if it is `tested`. Collective.
Reading read_metric(const Metric& metric, const std::vector<const Metric*>& plan, Comparison comparison,
                    bool tested = true);

/// Units with no shift in which each column of the data that varies has the deviation 1.
Units standard_units(const Reference& reference, Units otherwise);

}  // namespace driftback
