#include "app/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace driftback {
namespace {

bool all_finite(const std::vector<double>& values) {
    return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

Json overflow() {
    return {{"value", nullptr}, {"reason", "it overflows double precision"}};
}

}  // namespace

Json json_of(const Estimate& estimate) {
    if (!estimate.exists()) return {{"value", nullptr}, {"reason", estimate.reason}};
    if (!all_finite({estimate.value, estimate.error})) return overflow();
    Json json = {{"value", estimate.value}, {"stderr", estimate.error}};
    if (estimate.step_error) json["step_error"] = *estimate.step_error;
    return json;
}

double to_three_digits(double error) {
    return std::strtod(fmt::format("{:.3g}", error).c_str(), nullptr);
}

Json json_of(const Distance& distance) {
    const Estimate& floor = distance.floor;
    Json json = json_of(distance.estimate);
    if (is_withheld(json)) return json;
    const Estimate excess = distance.excess();
    if (!all_finite({floor.value, floor.error, excess.error, distance.threshold.value_or(0)}))
        return overflow();
    json.update({{"floor", floor.value},
                 {"floor_stderr", floor.error},
                 {"excess", excess.value},
                 {"excess_stderr", excess.error},
                 {"points", distance.points}});
    if (distance.gap) json["gap"] = *distance.gap;
    if (const auto& bracket = distance.bracket)
        json.update({{"lumped", true}, {"lower", bracket->lower}, {"upper", bracket->upper}});
    if (distance.threshold)
        json.update({{"resolution", distance.resolution()}, {"strength", distance.strength()}});
    const double apart = distance.estimate.value - floor.value;
    const double errors = 3 * std::hypot(distance.estimate.error, floor.error);
    const bool above = distance.threshold ? distance.strength() > 1 : apart > errors;
    json["verdict"] = above ? "above its floor"
                            : (distance.may_undercut && apart < -errors ? "below its floor" : "at its floor");
    return json;
}

Json json_of(const std::vector<double>& values) {
    return all_finite(values) ? Json(values) : overflow();
}

Json json_of(const Points& rows) {
    if (!all_finite(rows.values)) return overflow();
    Json list = Json::array();
    for (Count i = 0; i < rows.size(); ++i) list.push_back(std::vector<double>(rows[i], rows[i + 1]));
    return list;
}

Json json_of(const March::Marks& marks) {
    Json list = Json::array();
    for (const auto [first, step] : marks) list.push_back({first, step});
    return list;
}

March::Marks marks_in(const Json& list) {
    March::Marks marks;
    for (const Json& mark : list) marks.push_back({mark.at(0), mark.at(1)});
    return marks;
}

bool is_withheld(const Json& entry) {
    return entry.is_object() && entry.contains("reason");
}

void write_json(std::ostream& out, const Json& json, int depth) {
    const bool flat = json.empty() || json.is_primitive() || (json.is_array() && json.front().is_number());
    if (flat) {
        out << json.dump();
        return;
    }
    const std::string indent(2 * static_cast<std::size_t>(depth), ' ');
    const char* separator = json.is_object() ? "{\n" : "[\n";
    for (const auto& [key, member] : json.items()) {
        out << separator << indent << "  " << (json.is_object() ? Json(key).dump() + ": " : "");
        write_json(out, member, depth + 1);
        separator = ",\n";
    }
    out << '\n' << indent << (json.is_object() ? '}' : ']');
}

}  // namespace driftback
