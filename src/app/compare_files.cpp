#include "app/compare_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "app/compare_output.hpp"
#include "app/progress.hpp"
#include "core/errors.hpp"
#include "measure/neighbours.hpp"
#include "measure/wasserstein.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

using Files = std::array<PointFile, 2>;
using Report = std::function<void(double)>;

constexpr std::uint64_t compare_seed = 1;
constexpr int sampled_repeats = 8;

/// Whether an exact solve takes no more than some minutes on one core. Above three dimensions, checking every
/// pair against the dual is close to brute force. W₁ has many nearly optimal plans, and takes far more
/// rounds.
bool is_tractable(double n, double m, int d, Cost cost) {
    if (std::min(n, m) == 1 && n + m < 3e7) return true;
    if (d > 1 && cost == Cost::distance && n + m > 7e4) return false;
    if (d <= 3) return n + m <= (d == 1 ? 3e7 : (d == 2 ? 6e5 : 1.4e5));
    return n + m <= 1.4e5 && n * m * d <= 4e10;
}

Cloud column_of(const Cloud& cloud, int c) {
    Cloud column{{}, cloud.weights};
    column.points.values = cloud.points.columns(c, 1);
    return column;
}

Json json_of_solve(double value, const Certificate& bounds, double gap, Count points) {
    if (!std::isfinite(bounds.upper)) return json_of(Estimate{INFINITY, 0, {}});
    return {{"value", value},        {"stderr", 0.0}, {"lower", bounds.lower},
            {"upper", bounds.upper}, {"gap", gap},    {"points", points}};
}

/// Fills in one metric for the files and for each of their columns.
class Distances {
public:
    Distances(const Communicator& comm, const CompareArguments& arguments, const Files& files, Json& result)
        : comm_(comm),
          arguments_(arguments),
          files_(files),
          result_(result),
          d_(files[0].dimension()),
          rows_(std::max(files[0].size(), files[1].size())) {}

    void measure(const std::string& metric, const Report& progress) {
        metric_ = metric;
        cost_ = metric == "w2" ? Cost::squared_distance : Cost::distance;
        if (arguments_.points && *arguments_.points < rows_) return sampled(*arguments_.points, progress);
        if (arguments_.exact || is_tractable(distinct_rows(0), distinct_rows(1), d_, cost_))
            return exact(progress);
        const std::string size =
            fmt::format("{} by {} rows in {} dimensions are too many to solve in reasonable time",
                        files_[0].size(), files_[1].size(), d_);
        if (d_ > most_lumped_dimensions)
            throw InputError(size + ". Pass --points N to compare samples of them, or --exact to try anyway");
        if (!arguments_.plan.empty())
            throw InputError(size +
                             ", so there is no plan. Leave out --plan, perhaps for --points N, or pass "
                             "--exact to try anyway");
        lumped(progress);
    }

    const std::vector<NamedTransport>& transports() const { return transports_; }

private:
    double distinct_rows(int side) const {
        const PointFile& file = files_[side];
        return static_cast<double>(d_ > 1 && file.size() * d_ <= 1 << 23
                                       ? distinct(file.head(file.size())).points.size()
                                       : file.size());
    }

    void each_column(const std::function<Json(int)>& distance) {
        for (int c = 0; c < d_; ++c)
            result_["columns"][files_[0].names()[c]][metric_] =
                d_ == 1 ? Json(result_[metric_]) : distance(c);
    }

    void exact(const Report& progress) {
        std::array<Cloud, 2> clouds;
        comm_.together([&] { clouds = {files_[0].head(rows_), files_[1].head(rows_)}; });
        const auto json = [&](const Certificate& c) { return json_of_solve(c.value(), c, c.gap(), rows_); };
        Transport transport = solve_transport(comm_, clouds[0], clouds[1], cost_,
                                              {.with_plan = !arguments_.plan.empty(), .progress = progress});
        result_[metric_] = json(transport.certificate);
        transports_.emplace_back(metric_, std::move(transport));
        each_column([&](int c) {
            return json(wasserstein(comm_, column_of(clouds[0], c), column_of(clouds[1], c), cost_));
        });
    }

    void lumped(const Report& progress) {
        const Partition partition = partition_for(comm_, files_[0].source(), files_[1].source());
        const Lumped p = lump(comm_, partition, files_[0].source(), cost_);
        progress(0.25);
        const Lumped q = lump(comm_, partition, files_[1].source(), cost_);
        progress(0.5);
        const auto json = [&](const Bracket& bracket) {
            Json entry = json_of_solve(bracket.value, bracket.whole, bracket.gap, rows_);
            entry["lumped"] = true;
            return entry;
        };
        result_[metric_] = json(bracket_of(comm_, p, q, cost_));
        // Leaving out columns moves no point farther from its cell.
        each_column([&](int c) {
            return json(
                bracket_of(comm_, {column_of(p.cells, c), p.error}, {column_of(q.cells, c), q.error}, cost_));
        });
    }

    /// Rows are drawn by their weights, with replacement.
    void sampled(Count points, const Report& progress) {
        if (points > (d_ == 1 ? max_sorted_points / sampled_repeats : most_exact_points) ||
            !is_tractable(static_cast<double>(points), static_cast<double>(points), d_, cost_)) {
            throw InputError(fmt::format(
                "--points {} is too many in {} dimensions, since {} problems of that size are solved", points,
                d_, 2 * sampled_repeats));
        }
        std::array<Cloud, 2> clouds;
        comm_.together([&] {
            for (const int side : {0, 1})
                clouds[side] = files_[side].head(std::max<Count>(64 * points, (1 << 20) / d_));
        });
        const auto distance = [&](const Cloud& p, const Cloud& q, const Report& report) {
            const int d = p.points.dimension;
            const auto law_of = [&](const Cloud& cloud) {
                Cloud rows = distinct(cloud);
                return Mixture{std::move(rows.weights), std::move(rows.points), Points(1, d), Points(0, d)};
            };
            const Mixture law = law_of(p);
            const Count total = std::max<Count>(16, sampled_repeats * points);
            Field sample("sample", Scalar::float64, total, d, comm_.owned(total));
            draw(law_of(q), {compare_seed, Purpose::compared_rows}, sample.owned(), sample);
            return json_of(sampled_wasserstein(
                {comm_, sample, law, law, Units::identity(d), compare_seed, sampled_repeats, report}, cost_,
                points));
        };
        result_[metric_] = distance(clouds[0], clouds[1], progress);
        each_column(
            [&](int c) { return distance(column_of(clouds[0], c), column_of(clouds[1], c), [](double) {}); });
    }

    const Communicator& comm_;
    const CompareArguments& arguments_;
    const Files& files_;
    Json& result_;
    int d_;
    Count rows_;
    std::string metric_;
    Cost cost_{};
    std::vector<NamedTransport> transports_;
};

/// Whether the numbers were rounded to float32, and are not just short, as whole numbers are.
bool looks_like_float32(const Points& points) {
    const auto odd = std::ranges::count_if(
        points.values, [](double x) { return std::bit_cast<std::uint32_t>(static_cast<float>(x)) % 2 == 1; });
    return 4 * odd > std::ssize(points.values) &&
           std::ranges::all_of(points.values, [](double x) { return static_cast<float>(x) == x; });
}

Divergences divergences_of(const Communicator& comm, Files files, const Report& progress) {
    const int d = files[0].dimension();
    const Count most = std::max<Count>(1, most_neighbour_points(d));
    std::array<Points, 2> samples;
    bool weighted = false;
    comm.together([&] {
        for (const int side : {0, 1}) {
            files[side].set_units(std::vector<double>(d, 1));  // KL does not depend on them
            const Cloud cloud = files[side].head(most);
            weighted = weighted || std::ranges::min(cloud.weights) != std::ranges::max(cloud.weights);
            std::vector<std::pair<double, Count>> lots(cloud.weights.size());
            for (Count i = 0; i < std::ssize(lots); ++i)
                lots[i] = {uniform({compare_seed, Purpose::compared_rows}, i, 1 + side), i};
            std::ranges::sort(lots);
            samples[side] = Points(0, d);
            for (Count k = 0; k < std::min(most, std::ssize(lots)); ++k)
                samples[side].append(cloud.points[lots[k].second]);
        }
        if (samples[0].size() == samples[1].size() &&
            distinct(equally_weighted(samples[0])).points.values ==
                distinct(equally_weighted(samples[1])).points.values)
            return;
        for (const int side : {0, 1}) {
            if (looks_like_float32(samples[side])) dither(samples[side], compare_seed + side);
        }
    });
    if (weighted) return Divergences::withheld("rows with unequal weights are not a sample from a density");
    return neighbour_divergences(comm, std::move(samples[0]), std::move(samples[1]), {}, progress);
}

}  // namespace

Json compare_files(const Communicator& comm, const CompareArguments& arguments, const Files& files,
                   const std::string& label) {
    Json result = {{"rows", {files[0].size(), files[1].size()}},
                   {"rows_skipped", {files[0].skipped(), files[1].skipped()}}};
    Distances distances(comm, arguments, files, result);
    for (const std::string metric : {"w2", "w1", "kl"}) {
        if (std::ranges::count(arguments.metrics, metric) == 0) continue;
        Progress progress(label + metric);
        const Report report = [&](double share) { progress.report(share, 1); };
        report(0);
        if (metric != "kl") {
            distances.measure(metric, report);
            continue;
        }
        const Divergences kl = divergences_of(comm, files, report);
        for (const auto& [key, estimate] : {std::pair{"kl_pq", kl.pq}, {"kl_qp", kl.qp}}) {
            result[key] = json_of(estimate);
            if (estimate.exists()) result[key]["points"] = kl.points;
        }
    }
    if (!arguments.plan.empty()) write_plan(comm, arguments.plan, files, distances.transports());
    return result;
}

}  // namespace driftback
