#include "app/compare_files.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "app/arrays.hpp"
#include "app/file_transport.hpp"
#include "app/nearest_rows.hpp"
#include "app/progress.hpp"
#include "app/readings.hpp"
#include "app/verdict.hpp"
#include "core/errors.hpp"
#include "deck/laws.hpp"
#include "io/text.hpp"
#include "metrics/wasserstein.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

constexpr std::uint64_t compare_seed = 1;
constexpr int sampled_repeats = 8;

bool is_transport(const Metric& metric) {
    return metric.name == "w2" || metric.name == "w1";
}

Cost cost_of_metric(const Metric& metric) {
    return metric.name == "w2" ? Cost::squared_distance : Cost::distance;
}

bool has_equal_weights(const Cloud& cloud) {
    return std::ranges::min(cloud.weights) == std::ranges::max(cloud.weights);
}

/// The most rows that any measure uses, but for transport between all of them.
Count most_rows(const CompareArguments& arguments, int d) {
    return std::max<Count>((1 << 23) / d,
                           sampled_repeats * std::min(arguments.points.value_or(0), max_sorted_points));
}

/// A file may be sorted, and its batches must be alike.
Points shuffled(const Points& rows, int side, Count most) {
    return rows_of(rows, random_choice({compare_seed, Purpose::compared_rows}, side, rows.size(),
                                       std::min(most, rows.size())));
}

void require_tractable_points(Count points, int d, const Metric& metric) {
    const auto n = static_cast<double>(points);
    if (points <= (d == 1 ? max_sorted_points / sampled_repeats : most_exact_points) &&
        is_tractable(n, n, d, cost_of_metric(metric)))
        return;
    throw InputError(
        fmt::format("--points {} is too many in {} dimensions, since {} problems of that size are solved",
                    points, d, 2 * sampled_repeats));
}

std::string caveat_on_skipped(Count rows) {
    return rows > 0 ? fmt::format(" This leaves out {} with a missing value.", counted(rows, "row")) : "";
}

/// A few such rows may be a heavy tail of both files, so no test can call them a difference.
std::string caveat_on_far_rows(const Points& a, const Points& b) {
    std::vector<bool> far(b.size());
    for (int c = 0; c < a.dimension; ++c) {
        const auto [least, most] = std::ranges::minmax(a.columns(c, 1));
        for (Count i = 0; i < b.size() && most > least; ++i)
            far[i] = far[i] || std::max(least - b[i][c], b[i][c] - most) > 10 * (most - least);
    }
    const Count count = std::ranges::count(far, true);
    return count == 0 ? ""
                      : fmt::format(" B has {} far outside the range of A, which raises the floors.",
                                    counted(count, "row"));
}

/// Two sets of rows, as a sample and its reference. Rows with unequal weights are no sample, so they stand
/// for laws, and the sample is drawn from B's.
class ComparedRows {
public:
    ComparedRows(const Communicator& comm, const std::array<Cloud, 2>& clouds, Count most, Count points)
        : comm_(comm),
          points_(points),
          weighted_(!has_equal_weights(clouds[0]) || !has_equal_weights(clouds[1])) {
        const int d = clouds[0].points.dimension;
        comm.together([&] {
            if (!weighted_) {
                for (const int side : {0, 1}) rows_[side] = shuffled(clouds[side].points, side, most);
                reference_ = file_reference(rows_[0], rows_[1], compare_seed);
                return;
            }
            for (const int side : {0, 1}) {
                Cloud own = distinct(clouds[side]);
                laws_[side] = {std::move(own.weights), std::move(own.points), Points(1, d), Points(0, d)};
            }
            rows_[1] = table_reference(laws_[1], compare_seed + 1)
                           ->points({0, std::max<Count>(4096, sampled_repeats * points)});
            reference_ = table_reference(laws_[0], compare_seed);
        });
        store_whole(comm, sample_, "sample", rows_[1]);
    }

    bool weighted() const { return weighted_; }

    Comparison comparison(const std::function<void(double)>& progress = [](double) {}) const {
        return {comm_,        sample_.at("sample"), *reference_, Units::identity(rows_[1].dimension),
                compare_seed, sampled_repeats,      progress,    0,
                points_};
    }

private:
    const Communicator& comm_;
    Count points_;
    bool weighted_;
    std::array<Points, 2> rows_;
    std::array<Mixture, 2> laws_;
    std::unique_ptr<Reference> reference_;
    State sample_;
};

/// Measures one metric after another between two files.
class FileComparison {
public:
    FileComparison(const Communicator& comm, const CompareArguments& arguments,
                   const std::array<PointFile, 2>& files)
        : comm_(comm),
          arguments_(arguments),
          files_(files),
          most_(most_rows(arguments, files[0].dimension())),
          sampled_(arguments.points && *arguments.points < std::max(files[0].size(), files[1].size())) {}

    void add_to(Json& result, const std::string& label) {
        const std::vector<const Metric*> plan = choose();
        Progress progress(label + "compare");
        double done = 0;
        for (std::size_t k = 0; k < plan.size(); ++k) {
            const std::function<void(double)> report = [&](double share) {
                done = std::max(done, static_cast<double>(k) + share);
                progress.report(done, static_cast<double>(plan.size()));
            };
            report(0);
            if (is_transport(*plan[k]) && !sampled_) {
                add_file_transport(comm_, arguments_, files_, plan[k]->name, result, transports_, report);
            } else {
                add_sampled(result, *plan[k], plan, report);
            }
        }
        if (!arguments_.plan.empty()) write_plan(comm_, arguments_.plan, files_, transports_);
        if (rows_ && rows_->weighted()) {
            result["verdict"] = withheld_json(
                "rows with unequal weights are not independent draws, so their sampling error is not known");
        } else if (rows_) {
            add_verdict(result, {"the rows of B", "A", "A", "B"}, files_[0].dimension(),
                        caveat_on_skipped(files_[0].skipped() + files_[1].skipped()) +
                            caveat_on_far_rows(clouds_[0].points, clouds_[1].points));
        }
    }

private:
    /// Exact transport alone needs no sample, and gives no verdict.
    std::vector<const Metric*> choose() {
        std::vector<std::string> names = arguments_.metrics;
        std::vector<const Metric*> named;
        for (const Metric& metric : metrics()) {
            if (std::ranges::contains(names, metric.name)) named.push_back(&metric);
        }
        if (!sampled_ && !named.empty() &&
            std::ranges::all_of(named, [](const Metric* metric) { return is_transport(*metric); }))
            return named;
        comm_.together([&] {
            for (const int side : {0, 1}) clouds_[side] = files_[side].head(most_);
        });
        rows_.emplace(comm_, clouds_, most_, arguments_.points.value_or(0));
        const Comparison comparison = rows_->comparison();
        const DataTraits traits = DataTraits::of(comparison.reference, comparison.units);
        if (!rows_->weighted()) return plan_of(names.empty() ? default_metrics(traits) : names, traits);
        for (const Metric& metric : metrics()) {
            if (names.empty() && (metric.name == "w2" || metric.name == "kl")) named.push_back(&metric);
        }
        return named;
    }

    void add_sampled(Json& result, const Metric& metric, const std::vector<const Metric*>& plan,
                     const std::function<void(double)>& progress) const {
        Comparison comparison = rows_->comparison(progress);
        if (is_transport(metric)) require_tractable_points(comparison.points, comparison.dimension(), metric);
        std::optional<NearestRows> nearest;
        comm_.together([&] {
            if (metric.name != "copies") return;
            std::vector<Count> places;
            const Cloud rows = distinct(clouds_[0], &places);
            comparison.rows = &nearest.emplace(rows.points, places);
        });
        const Reading reading =
            rows_->weighted() && metric.name == "kl"
                ? Divergences::withheld("rows with unequal weights are not a sample from a density")
                : read_metric(metric, plan, comparison, !rows_->weighted());
        add_reading(result, metric, reading, comparison, files_[0].names());
        if (is_transport(metric)) add_columns(result, metric);
    }

    void add_columns(Json& result, const Metric& metric) const {
        for (int c = 0; c < files_[0].dimension(); ++c) {
            Json entry = result[metric.name];
            if (files_[0].dimension() > 1) {
                const ComparedRows column(comm_, {column_of(clouds_[0], c), column_of(clouds_[1], c)}, most_,
                                          *arguments_.points);
                entry = json_of(
                    sampled_wasserstein(column.comparison(), cost_of_metric(metric), *arguments_.points));
            }
            result["columns"][files_[0].names()[c]][metric.name] = entry;
        }
    }

    const Communicator& comm_;
    const CompareArguments& arguments_;
    const std::array<PointFile, 2>& files_;
    Count most_;
    bool sampled_;
    std::array<Cloud, 2> clouds_;
    std::optional<ComparedRows> rows_;
    std::vector<NamedTransport> transports_;
};

/// The file's rows in random order, in the columns and the units of the deck's data.
Points samples_for(const Data& data, const CompareArguments& arguments, int deck_side, Json& result) {
    const PointFile file = open_like(arguments, arguments.paths[1 - deck_side], arguments.paths[deck_side],
                                     data.names, data.file.has_value());
    say(file.description());
    const Count most = most_rows(arguments, file.dimension());
    Points rows = shuffled(file.head(most).points, 1, most);
    data.units.to_model(rows);
    result["rows"] = result["rows_skipped"] = {nullptr, nullptr};
    result["rows"][1 - deck_side] = file.size();
    result["rows_skipped"][1 - deck_side] = file.skipped();
    return rows;
}

}  // namespace

Json compare_files(const Communicator& comm, const CompareArguments& arguments,
                   const std::array<PointFile, 2>& files, const std::string& label) {
    Json result = {{"rows", {files[0].size(), files[1].size()}},
                   {"rows_skipped", {files[0].skipped(), files[1].skipped()}}};
    FileComparison(comm, arguments, files).add_to(result, label);
    return result;
}

Json compare_with_deck(const Communicator& comm, const CompareArguments& arguments, int deck_side) {
    Json result = Json::object();
    Problem problem;
    Points rows;
    std::unique_ptr<Reference> reference;
    std::optional<NearestRows> nearest;
    comm.together([&] {
        Deck deck = Deck::load(arguments.paths[deck_side]);
        problem = read_law(deck);
        // A run leaves a constant column out of its SDE, but other samples may be wrong in it.
        std::ranges::replace(problem.data.units.scale, 0.0, 1.0);
        rows = samples_for(problem.data, arguments, deck_side, result);
        reference = reference_of(problem.data, problem.confinement(), compare_seed);
        nearest = nearest_rows_of(problem.data);
    });
    State sample;
    store_whole(comm, sample, "sample", rows);
    const Units units = distance_units(problem.data, *reference, arguments.standardize);
    const DataTraits traits = DataTraits::of(*reference, units);
    const std::vector<const Metric*> plan =
        plan_of(arguments.metrics.empty() ? default_metrics(traits) : arguments.metrics, traits);
    const Count points = arguments.points.value_or(
        default_points(rows.size(), rows.dimension, sampled_repeats,
                       std::ranges::contains(plan, "w2_within_modes", &Metric::name)));
    Progress progress("compare");
    for (std::size_t k = 0; k < plan.size(); ++k) {
        progress.report(static_cast<double>(k), static_cast<double>(plan.size()));
        if (arguments.points && is_transport(*plan[k]))
            require_tractable_points(points, rows.dimension, *plan[k]);
        const Comparison comparison{comm,          sample.at("sample"),
                                    *reference,    units,
                                    compare_seed,  sampled_repeats,
                                    [](double) {}, 0,
                                    points,        nearest ? &*nearest : nullptr};
        add_reading(result, *plan[k], read_metric(*plan[k], plan, comparison), comparison,
                    problem.data.names);
    }
    if (deck_side == 1 && result.contains("kl_pq")) std::swap(result["kl_pq"], result["kl_qp"]);  // p is A
    add_verdict(result, {"the samples", "the data", "A", "B"}, rows.dimension,
                caveat_on_skipped(result["rows_skipped"][1 - deck_side]) + caveat_on_table(problem.data));
    return result;
}

}  // namespace driftback
