#include "metrics/trials.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/backend.hpp"
#include "metrics/significance.hpp"
#include "metrics/sorting.hpp"

namespace driftback {
namespace {

using Kind = Reference::Kind;

/// The nanoseconds that the first trials of a floor may take, and all of them where the test is close.
constexpr double first_budget = 1e8;
constexpr double whole_budget = 4e8;

/// With fewer batches than these, their spread is no guide to the error.
constexpr int enough_batches = 8;

/// Runs an experiment's trials, shared among groups of ranks and their threads.
class Trials {
public:
    Trials(const Comparison& comparison, const Experiment& experiment)
        : comparison_(comparison), experiment_(experiment), sizes_(experiment.sizes) {}

    /// Consecutive rows of the sample, against their own points of the data.
    Points measured() {
        return run(sizes_.batches, [&](int k, int root) -> Maker {
            Points rows = gather_rows(comm(), comparison_.position, {k * sizes_.q, sizes_.q}, root);
            return [this, k, rows = std::move(rows)](const Communicator& group) mutable {
                group.broadcast(rows.values);
                Points p = experiment_.partner ? Points() : reference().points({k * sizes_.p, sizes_.p});
                return Pair{std::move(p), std::move(rows)};
            };
        });
    }

    /// Random parts of the first batch on both sides, each with one in `parts` of its rows.
    Points parts(int count, int parts) {
        const Points batch = gather_rows(comm(), comparison_.position, {0, sizes_.q});
        return run(count, [&](int k, int) -> Maker {
            return [&, k](const Communicator&) {
                Points q = rows_of(batch, random_choice({comparison_.seed, Purpose::sample_parts}, k,
                                                        sizes_.q, ceil_div(sizes_.q, parts)));
                Points p = experiment_.partner ? Points() : reference().part(k, sizes_.p, parts);
                return Pair{std::move(p), std::move(q)};
            };
        });
    }

    /// Adds trials of a perfect sampler until there are so many.
    void perfect(int count, Points& results) {
        const auto done = static_cast<int>(results.size());
        if (count <= done) return;
        const Points more = run(count - done, [&](int k, int) -> Maker {
            return [&, k](const Communicator&) { return reference().perfect(done + k, perfect_sizes()); };
        });
        results.dimension = more.dimension;
        results.values.insert(results.values.end(), more.values.begin(), more.values.end());
    }

    /// One trial of a perfect sampler that has drawn these points.
    Points planted(const Points& rare) {
        return run(1, [&](int, int) -> Maker {
            return [&](const Communicator&) {
                Pair pair = reference().perfect(0, perfect_sizes());
                std::ranges::copy(rare.values, pair.q.values.begin());
                return pair;
            };
        });
    }

    void expect(int trials) { expected_ = trials; }

private:
    /// Makes a trial's points, on the ranks of its group.
    using Maker = std::function<Pair(const Communicator&)>;

    const Communicator& comm() const { return comparison_.comm; }
    const Reference& reference() const { return comparison_.reference; }
    Sizes perfect_sizes() const { return {experiment_.partner ? 0 : sizes_.p, sizes_.q, sizes_.batches}; }

    /// All ranks call `prepare` for every trial, with the first rank of the group that will run it.
    Points run(int count, const std::function<Maker(int, int)>& prepare) {
        const int groups = std::min(comm().size(), count);
        const int mine = comm().rank() % groups;
        const Communicator group = comm().split(mine);
        const Count numbers = (sizes_.p + sizes_.q) * comparison_.dimension();
        const Count at_once =
            experiment_.collective
                ? 1
                : comm().reduced(std::clamp<Count>((1 << 23) / numbers, 1, 4 * Count{host_threads()}),
                                 MPI_MIN);
        std::vector<std::vector<double>> rows(count);
        for_pieces({0, count}, groups * at_once, [&](IdRange round) {
            std::vector<std::pair<int, Maker>> own;
            for (auto k = static_cast<int>(round.first); k < round.end(); ++k) {
                Maker maker = prepare(k, k % groups);
                if (k % groups == mine) own.emplace_back(k, std::move(maker));
            }
            comm().in_groups([&] { evaluate(group, own, rows); });
            const double done = started_ + static_cast<double>(round.end());
            comparison_.progress(std::min(1.0, done / expected_));
        });
        started_ += count;
        // Each group has rows of one width, and the sum is exact since all terms but one are zero.
        Points results(count, static_cast<int>(rows[mine].size()));
        for (int k = mine; k < count && group.is_root(); k += groups) std::ranges::copy(rows[k], results[k]);
        comm().reduce(std::span(results.values), MPI_SUM);
        return results;
    }

    /// Kernels make the draws, so only the statistic runs on a thread of its own.
    void evaluate(const Communicator& group, std::vector<std::pair<int, Maker>>& own,
                  std::vector<std::vector<double>>& rows) const {
        std::vector<Trial> trials;
        for (auto& [k, maker] : own) {
            auto [p, q] = maker(group);
            if (experiment_.partner) p = experiment_.partner(started_ + k, q.size());
            trials.emplace_back(group, started_ + k, std::move(p), std::move(q));
        }
        const auto one = [&](Count k) {
            if (!experiment_.raw) {
                comparison_.units.to_user(trials[k].p);
                comparison_.units.to_user(trials[k].q);
            }
            rows[own[k].first] = experiment_.statistic(trials[k]);
        };
        if (trials.size() == 1) return one(0);
        for_each_threaded("trials", std::ssize(trials), one);
    }

    const Comparison& comparison_;
    const Experiment& experiment_;
    Sizes sizes_;
    int started_ = 0;
    double expected_ = 1;
};

Estimate root_mean_square(std::span<const double> values) {
    const double value = length_of(values) / std::sqrt(static_cast<double>(values.size()));
    return {value, values.size() > 1 ? mean_of(values).error : 0, {}};
}

/// Whether more trials of a perfect sampler could change the test. They are needed for a rare outlying row,
/// which the smaller of two unequal sides may hold.
bool is_close(double value, const std::vector<double>& floors, int batches, double chance, bool unequal) {
    const bool plain =
        value > threshold_of(floors, batches, chance) && value > 1.5 * std::ranges::max(floors);
    return value > threshold_of(floors, batches, std::min(0.1, 30 * chance)) && (unequal || !plain);
}

/// A far row or mode of the data may be too rare for the floor's trials, and yet common enough for the sample
/// to hold it. Thresholds rise by what such points add to a trial.
void allow_for_rare_points(Trials& trials, const Points& rare, const Points& floors, int batches,
                           std::vector<Distance>& distances) {
    if (rare.size() == 0) return;
    const Points planted = trials.planted(rare);
    for (int c = 0; c < planted.dimension; ++c) {
        const double added = planted[0][c] - std::ranges::max(floors.columns(c, 1));
        if (added > 0) *distances[c].threshold += 1.5 * added / std::sqrt(batches);
    }
}

}  // namespace

Sizes batches_of(const Comparison& comparison, Count most_points, int most_batches) {
    const Count rows = comparison.reference.rows();
    const Count particles = comparison.particles();
    if (comparison.against(Kind::held_out)) {
        // The error of the rows themselves soon outweighs that of the draws.
        const Count points = std::min({particles, most_points, std::max<Count>(1024, 16 * rows)});
        return {points, points, static_cast<int>(std::min<Count>({particles / points, most_batches, 4}))};
    }
    const Count batches = ceil_div(std::min(rows, particles), most_points);
    const Count q = std::min(most_points, particles / batches);
    return {comparison.against(Kind::file) ? std::min(most_points, rows / batches) : q, q,
            static_cast<int>(std::min<Count>(batches, most_batches))};
}

std::vector<Distance> distances_from(const Comparison& comparison, const Experiment& experiment) {
    const Sizes sizes = experiment.sizes;
    if (std::min({sizes.p, sizes.q, comparison.reference.rows()}) < fewest_rows)
        return {Distance::withheld("it takes at least " + std::to_string(fewest_rows) + " points a side")};
    const bool tested = experiment.decides && comparison.false_alarms > 0;
    const int independent = comparison.against(Kind::held_out) ? 1 : sizes.batches;
    const int fewest = std::max(comparison.repeats, tested ? std::max(8, independent) : 2);
    const auto affordable = [&](double budget, int least, int most) {
        return std::max(least, static_cast<int>(std::min<double>(
                                   most, budget / (experiment.cost + comparison.reference.cost()))));
    };
    const int first = affordable(first_budget, fewest, tested ? 48 : 32);
    const int subsamples = independent < enough_batches ? affordable(first_budget, 8, 24) : 0;
    Trials trials(comparison, experiment);
    trials.expect(sizes.batches + subsamples + first);

    Points measured(1, 1);
    measured[0][0] = experiment.value.value_or(0);
    if (!experiment.value) measured = trials.measured();
    // The delete-d jackknife: parts with one in k of the rows spread √(k − 1) times as far as the whole.
    const int k = sizes.q > 1 << 16 && !comparison.against(Kind::held_out) ? 16 : 2;
    const Points parts = subsamples > 0 ? trials.parts(subsamples, k) : Points();
    Points floors;
    trials.perfect(first, floors);

    const int width = measured.dimension;
    // The fitted tail can be too thin, so the test aims at half of its share.
    const double chance = comparison.false_alarms / width / 2;
    const bool unequal = comparison.against(Kind::held_out) || sizes.p > 2 * sizes.q || sizes.q > 2 * sizes.p;
    bool close = false;
    for (int c = 0; c < width && tested && !close; ++c) {
        close = is_close(root_mean_square(measured.columns(c, 1)).value, floors.columns(c, 1), independent,
                         chance, unequal);
    }
    if (close) trials.perfect(affordable(whole_budget, 3 * fewest, 1024), floors);

    std::vector<Distance> distances;
    for (int c = 0; c < width; ++c) {
        const std::vector<double> perfect = floors.columns(c, 1);
        Distance distance{root_mean_square(measured.columns(c, 1)), root_mean_square(perfect), sizes.q, {}};
        if (subsamples > 0) {
            distance.estimate.error =
                std::max(deviation_of(parts.columns(c, 1)) / std::sqrt(k - 1), deviation_of(perfect)) /
                std::sqrt(independent);
        }
        if (tested) distance.threshold = threshold_of(perfect, independent, chance);
        distance.may_undercut = !experiment.decides && !comparison.against(Kind::held_out);
        distances.push_back(distance);
    }
    if (std::ranges::any_of(distances, [](const Distance& distance) { return distance.strength() > 1; })) {
        const Count draws = experiment.value ? comparison.particles() : sizes.batches * (sizes.p + sizes.q);
        allow_for_rare_points(trials, comparison.reference.rare_points(draws, chance), floors, sizes.batches,
                              distances);
    }
    return distances;
}

Distance most_telling(const std::vector<Distance>& distances) {
    auto best = std::ranges::max_element(distances, {}, &Distance::strength);
    if (best->threshold && best->strength() <= 1)
        best = std::ranges::max_element(distances, {}, &Distance::resolution);
    Distance distance = *best;
    distance.column = static_cast<int>(best - distances.begin());
    return distance;
}

}  // namespace driftback
