#include "app/compare_output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <set>

#include "app/layout.hpp"
#include "app/readings.hpp"
#include "app/verdict.hpp"
#include "app/version.hpp"
#include "io/export.hpp"
#include "io/labelled.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

void write_plan_table(std::ostream& out, const std::vector<std::string>& names,
                      const std::array<Cloud, 2>& clouds, const std::vector<NamedTransport>& transports) {
    out << "metric,row_a,row_b,mass,potential_a,potential_b";
    for (const char* side : {"_a", "_b"}) {
        for (const std::string& name : names) out << ',' << header_cell(name + side);
    }
    out << '\n';
    for (const auto& [metric, transport] : transports) {
        for (const auto& [from, to, mass] : transport.plan) {
            out << fmt::format("{},{},{},{},{},{},{},{}\n", metric, from, to, mass, transport.f[from],
                               transport.g[to],
                               fmt::join(clouds[0].points[from], clouds[0].points[from + 1], ","),
                               fmt::join(clouds[1].points[to], clouds[1].points[to + 1], ","));
        }
    }
}

Labelled plan_arrays(const std::vector<std::string>& names, std::array<Cloud, 2> clouds,
                     const std::vector<NamedTransport>& transports) {
    Labelled arrays{{{"component", names}}, {}};
    for (const int side : {0, 1}) {
        const std::string axis = side == 0 ? "a" : "b";
        auto& [points, weights] = clouds[side];
        const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
        for (double& weight : weights) weight /= total;
        arrays.dimensions.push_back({axis, points.size()});
        arrays.variables.push_back({"points_" + axis, {axis, "component"}, points.values});
        arrays.variables.push_back({"weights_" + axis, {axis}, weights});
    }
    for (const auto& [metric, transport] : transports) {
        const std::string arc = metric + "_arc";
        Points moves(0, 3);
        for (const auto& [from, to, mass] : transport.plan)
            moves.append(std::array{static_cast<double>(from), static_cast<double>(to), mass}.data());
        arrays.dimensions.push_back({arc, moves.size()});
        arrays.variables.insert(arrays.variables.end(),
                                {{metric + "_row_a", {arc}, moves.columns(0, 1), true},
                                 {metric + "_row_b", {arc}, moves.columns(1, 1), true},
                                 {metric + "_mass", {arc}, moves.columns(2, 1)},
                                 {metric + "_potential_a", {"a"}, transport.f},
                                 {metric + "_potential_b", {"b"}, transport.g}});
    }
    return arrays;
}

/// Collects the cells of a table, and the sentences that they need.
class Cells {
public:
    std::string operator()(const Json& entry, const std::string& label) {
        if (is_withheld(entry)) {
            remarks_.insert(fmt::format("{} is withheld: {}.", label, entry["reason"].get<std::string>()));
            return "withheld";
        }
        const double value = entry["value"];
        if (entry.contains("lumped")) {
            remarks_.insert(
                "The points were lumped into cells. The distance between the files themselves is proved to "
                "lie in the bracket.");
            return fmt::format("{:.5g} in [{:.5g}, {:.5g}]", value, entry["lower"].get<double>(),
                               entry["upper"].get<double>());
        }
        if (entry.contains("floor")) {
            remarks_.insert(fmt::format(
                "Distances are between samples of size {}. The floor is what two samples of one law score.",
                entry["points"].dump()));
            return fmt::format("{} (floor {})", with_error(value, entry["stderr"]),
                               with_error(entry["floor"], entry["floor_stderr"]));
        }
        if (!entry.contains("gap")) return with_error(value, entry["stderr"]);
        widest_ = std::max(widest_, entry["gap"].get<double>());
        return fmt::format("{:.10g}", value);
    }

    std::string remarks() const {
        std::string text;
        if (widest_ >= 0) {
            text = paragraph(
                fmt::format("Distances are exact between the rows, to a proved relative gap of {:.1g}. They "
                            "include a floor, since two samples of one law are not at distance 0, so they do "
                            "not rank samplers; --points N gives that floor.",
                            widest_));
        }
        for (const std::string& remark : remarks_) text += paragraph(remark);
        return text;
    }

private:
    std::set<std::string> remarks_;
    double widest_ = -1;
};

using Lines = std::vector<std::pair<std::string, Json>>;

/// A line for each column or each time.
std::string table_of_lines(const std::string& title, const Lines& lines) {
    Cells cell;
    std::vector<Row> rows = {{title}};
    for (const auto& [label, entries] : lines) rows.push_back({label});
    const Json& first = lines[0].second;
    // Over time, a line has no room for all measures. It shows transport and KL if they are there.
    const bool has_usual = first.contains("w2") || first.contains("w1") || first.contains("kl_pq");
    for (const auto& [key, label, metric] : entries_of(first, "A", "B")) {
        if (has_usual && key != "w2" && key != "w1" && metric.name != "kl") continue;
        rows[0].push_back(metric.name == "kl" ? label : metric.label);
        for (std::size_t k = 0; k < lines.size(); ++k)
            rows[k + 1].push_back(lines[k].second.contains(key) ? cell(lines[k].second[key], label) : "");
    }
    if (first.contains("verdict")) rows[0].emplace_back("verdict");
    for (std::size_t k = 0; k < lines.size() && first.contains("verdict"); ++k) {
        const Json& verdict = lines[k].second["verdict"];
        rows[k + 1].push_back(is_withheld(verdict) ? "none" : verdict.get<std::string>());
    }
    const std::string text = table(rows);
    return text + cell.remarks();
}

}  // namespace

void write_plan(const Communicator& comm, const Path& path, const std::array<PointFile, 2>& files,
                const std::vector<NamedTransport>& transports) {
    const std::vector<std::string>& names = files[0].names();
    comm.on_root([&] {
        const std::array clouds = {files[0].head(files[0].size()), files[1].head(files[1].size())};
        if (lower_case(path.extension().string()) == ".csv") {
            write_partial(path, [&](std::ostream& out) { write_plan_table(out, names, clouds, transports); });
        } else {
            write_labelled(Communicator::self(), path, {program_version, "", names, {}}, "compare",
                           plan_arrays(names, clouds, transports));
        }
        publish(path);
    });
}

std::string comparison_text(const Json& result) {
    const std::string title = result["standardized"] ? "in std of A" : "";
    Lines lines;
    if (result.contains("times")) {
        for (const Json& at : result["times"])
            lines.emplace_back(fmt::format("t = {:.6g}", at["time"].get<double>()), at);
        return table_of_lines(title, lines);
    }
    // Transport has a table of its own, with a line for each column.
    Json others = result;
    if (result.contains("columns")) {
        lines.emplace_back("all columns", Json::object());
        for (const char* key : {"w2", "w1"}) {
            if (!result.contains(key)) continue;
            lines[0].second[key] = result[key];
            if (!result[key].contains("floor")) others.erase(key);
        }
        for (const auto& [name, own] : result["columns"].items()) {
            if (result["columns"].size() > 1 && lines.size() <= 20) lines.emplace_back(listed({name}), own);
        }
    }
    const std::string transport = lines.empty() ? "" : table_of_lines(title, lines);
    const std::string measures = measures_text(others, {"", "", "A", "B"}, title);
    return transport + (transport.empty() || measures.empty() ? "" : "\n") + measures;
}

}  // namespace driftback
