#include "metrics/copies.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/backend.hpp"
#include "metrics/nearest.hpp"

namespace driftback {
namespace {

constexpr Count most_judged = 1 << 16;
constexpr Count fewest_unseen = 30;

bool is_copy(const Neighbour& first, const Neighbour& second) {
    return 9 * first.square < second.square;
}

/// The error is never 0, since a share of 0 among few says little.
Estimate share_of(Count count, Count total) {
    const auto n = static_cast<double>(total);
    const double smoothed = (static_cast<double>(count) + 1) / (n + 2);
    return {static_cast<double>(count) / n, std::sqrt(smoothed * (1 - smoothed) / n), {}};
}

Count copies_among(const std::vector<NearestRows::Match>& matches) {
    return std::ranges::count(matches, true, &NearestRows::Match::copy);
}

/// On the threads of the host.
void for_neighbours(const KdTree& tree, const Points& samples, int k, const NeighbourVisit& visit) {
    if (samples.size() == 0) return;
    const KdTree ordered(samples, 16);
    for_each_threaded("nearest rows", ordered.first_leaf(),
                      [&](Count leaf) { visit_nearest(tree, ordered, {leaf, 1}, k, visit); });
}

}  // namespace

NearestRows::NearestRows(const Points& distinct, const std::vector<Count>& places, const Points* unseen)
    : tree_(distinct, distinct.dimension > 8 ? 64 : 16),
      first_rows_(distinct.size(), -1),
      repeated_(distinct.size()),
      unseen_(unseen) {
    std::vector<Count> in_tree(distinct.size());
    for (Count i = 0; i < distinct.size(); ++i) in_tree[tree_.origin(i)] = i;
    for (Count row = 0; row < std::ssize(places); ++row) {
        if (places[row] < 0) continue;
        const Count place = seen_.emplace_back(in_tree[places[row]]);
        repeated_[place] = first_rows_[place] >= 0;
        if (first_rows_[place] < 0) first_rows_[place] = row;
    }
}

std::vector<NearestRows::Match> NearestRows::match(const Points& samples) const {
    std::vector<Match> matches(samples.size());
    for_neighbours(tree_, samples, 2, [&](Count i, const Neighbour* near) {
        const Count place = near->index;
        matches[i] = {first_rows_[place],
                      std::sqrt(squared_distance(samples[i], tree_.points()[place], samples.dimension)),
                      is_copy(near[0], near[1])};
    });
    return matches;
}

Count NearestRows::affordable(double seconds) const {
    const double d = tree_.points().dimension;
    // Past a few dimensions a tree prunes little.
    const double visited =
        std::min(static_cast<double>(tree_.points().size()), 100 * std::exp2(std::min(d, 40.0)));
    return std::max<Count>(256, std::llround(1e9 * seconds / (100 + visited * (0.3 + 0.07 * d))));
}

Estimate NearestRows::share_by_chance() const {
    const Points& rows = tree_.points();
    const bool held_out = unseen_ != nullptr && unseen_->size() >= fewest_unseen;
    const Count size = held_out ? unseen_->size() : std::ssize(seen_);
    std::vector<Count> chosen =
        random_choice({0, Purpose::copy_probe}, 0, size, std::min({size, most_judged, affordable(0.5)}));
    const Count count = std::ssize(chosen);
    if (held_out) return share_of(copies_among(match(rows_of(*unseen_, chosen))), count);
    for (Count& row : chosen) row = seen_[row];
    std::vector<Count> copies(count);
    for_neighbours(tree_, rows_of(rows, chosen), 5, [&](Count i, const Neighbour* near) {
        copies[i] = repeated_[chosen[i]] || is_copy(near[1], near[2]) ? 1 : 0;  // the nearest is itself
    });
    return share_of(std::ranges::count(copies, 1), count);
}

bool Copies::notable() const {
    if (!share.exists()) return false;
    const double common = (share.value + by_chance.value) / 2;
    const double of_rows = std::sqrt(common * (1 - common) / static_cast<double>(rows_near));
    return share.value - by_chance.value >
           std::max(0.02, 3 * std::hypot(std::max(share.error, of_rows), by_chance.error));
}

Copies copies_of(const Comparison& comparison) {
    const NearestRows& rows = *comparison.rows;
    if (!rows.can_tell()) return {Estimate::withheld("the table has fewer than three distinct rows"), {}};
    const Communicator& comm = comparison.comm;
    const Count points = std::min(
        {comparison.particles(), most_judged, rows.affordable(1), Count{1 << 22} / comparison.dimension()});
    const Points sample = gather_rows(comm, comparison.position, {0, points});
    std::vector<NearestRows::Match> matches;
    Estimate by_chance;
    comm.together([&] {
        matches = rows.match(sample.slice(even_part(points, comm.rank(), comm.size())));
        by_chance = rows.share_by_chance();
    });
    std::set<Count> near;
    matches = comm.concatenate(matches);
    for (const NearestRows::Match& match : matches) near.insert(match.row);
    return {share_of(copies_among(matches), points), by_chance, std::ssize(near)};
}

}  // namespace driftback
