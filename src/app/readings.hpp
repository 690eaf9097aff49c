#pragma once

// The measures of one sample as JSON, for a run's summary and for `compare`.

#include <string>
#include <vector>

#include "app/json.hpp"
#include "metrics/table.hpp"

namespace driftback {

/// Adds a reading under the keys of its metric. `names` are the columns'.
void add_reading(Json& measures, const Metric& metric, const Reading& reading, const Comparison& comparison,
                 const std::vector<std::string>& names);

/// The keys of the estimates that `measures` has, in the order of the table, with their metrics.
struct Entry {
    std::string key;
    std::string label;
    const Metric& metric;
};

/// `p` and `q` name the sides in the labels of KL.
std::vector<Entry> entries_of(const Json& measures, const std::string& p, const std::string& q);

}  // namespace driftback
