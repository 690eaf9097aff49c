#include "app/file_transport.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"

namespace driftback {
namespace {

Json json_of_solve(double value, const Certificate& bounds, double gap, Count points) {
    if (!std::isfinite(bounds.upper)) return json_of(Estimate{INFINITY, 0, {}});
    return {{"value", value},        {"stderr", 0.0}, {"lower", bounds.lower},
            {"upper", bounds.upper}, {"gap", gap},    {"points", points}};
}

double distinct_rows(const PointFile& file) {
    const bool counted = file.dimension() > 1 && file.size() * file.dimension() <= 1 << 23;
    return static_cast<double>(counted ? distinct(file.head(file.size())).points.size() : file.size());
}

}  // namespace

// Above three dimensions, checking every pair against the dual is close to brute force. W₁ has many nearly
// optimal plans, and takes far more rounds.
bool is_tractable(double n, double m, int d, Cost cost) {
    if (std::min(n, m) == 1 && n + m < 3e7) return true;
    if (d > 1 && cost == Cost::distance && n + m > 7e4) return false;
    if (d <= 3) return n + m <= (d == 1 ? 3e7 : (d == 2 ? 6e5 : 1.4e5));
    return n + m <= 1.4e5 && n * m * d <= 4e10;
}

void add_file_transport(const Communicator& comm, const CompareArguments& arguments,
                        const std::array<PointFile, 2>& files, const std::string& metric, Json& result,
                        std::vector<NamedTransport>& transports,
                        const std::function<void(double)>& progress) {
    const Cost cost = metric == "w2" ? Cost::squared_distance : Cost::distance;
    const int d = files[0].dimension();
    const Count rows = std::max(files[0].size(), files[1].size());
    const auto each_column = [&](const std::function<Json(int)>& distance) {
        for (int c = 0; c < d; ++c)
            result["columns"][files[0].names()[c]][metric] = d == 1 ? Json(result[metric]) : distance(c);
    };
    if (arguments.exact || is_tractable(distinct_rows(files[0]), distinct_rows(files[1]), d, cost)) {
        std::array<Cloud, 2> clouds;
        comm.together([&] {
            for (const int side : {0, 1}) clouds[side] = files[side].head(rows);
        });
        const auto json = [&](const Certificate& c) { return json_of_solve(c.value(), c, c.gap(), rows); };
        Transport transport = solve_transport(comm, clouds[0], clouds[1], cost,
                                              {.with_plan = !arguments.plan.empty(), .progress = progress});
        result[metric] = json(transport.certificate);
        transports.emplace_back(metric, std::move(transport));
        return each_column([&](int c) {
            return json(wasserstein(comm, column_of(clouds[0], c), column_of(clouds[1], c), cost));
        });
    }
    const std::string size =
        fmt::format("{} by {} rows in {} dimensions are too many to solve in reasonable time",
                    files[0].size(), files[1].size(), d);
    if (!arguments.plan.empty())
        throw InputError(
            size +
            ", so there is no plan. Leave out --plan, perhaps for --points N, or pass --exact to try anyway");
    if (d > most_lumped_dimensions) {
        const std::string cause =
            size + ". Pass --points N to compare samples of them, or --exact to try anyway";
        if (!arguments.metrics.empty()) throw InputError(cause);
        result[metric] = withheld_json(cause);
        return;
    }
    const Partition partition = partition_for(comm, files[0].source(), files[1].source());
    const Lumped p = lump(comm, partition, files[0].source(), cost);
    progress(0.25);
    const Lumped q = lump(comm, partition, files[1].source(), cost);
    progress(0.5);
    const auto json = [&](const Bracket& bracket) {
        Json entry = json_of_solve(bracket.value, bracket.whole, bracket.gap, rows);
        entry["lumped"] = true;
        return entry;
    };
    result[metric] = json(bracket_of(comm, p, q, cost));
    // Leaving out columns moves no point farther from its cell.
    each_column([&](int c) {
        return json(
            bracket_of(comm, {column_of(p.cells, c), p.error}, {column_of(q.cells, c), q.error}, cost));
    });
}

}  // namespace driftback
