#pragma once

#include <nlohmann/json.hpp>
#include <ostream>

#include "core/points.hpp"
#include "ensemble/march.hpp"
#include "measure/estimate.hpp"

namespace driftback {

using Json = nlohmann::ordered_json;

/// {"value", "stderr"}, or {"value": null, "reason"} if it was withheld or is not finite.
Json json_of(const Estimate& estimate);
/// The same with the floor, the excess and a verdict: that of its test, or else by three combined errors.
Json json_of(const Distance& distance);
/// A list or a list of rows, or {"value": null, "reason"} if any entry is not finite.
Json json_of(const std::vector<double>& values);
Json json_of(const Points& rows);

/// For a cursor, and back.
Json json_of(const March::Marks& marks);
March::Marks marks_in(const Json& list);

/// That is all that an error bar has, and a large matrix of them is then short in the summary.
double to_three_digits(double error);

inline Json withheld_json(const std::string& reason) {
    return json_of(Estimate::withheld(reason));
}

/// Whether it is such a null with its reason.
bool is_withheld(const Json& entry);

/// One member to a line, with each list of numbers on a line of its own.
void write_json(std::ostream& out, const Json& json, int depth = 0);

}  // namespace driftback
