#include "metrics/mixing.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/backend.hpp"
#include "metrics/nearest.hpp"
#include "metrics/significance.hpp"
#include "metrics/sorting.hpp"

namespace driftback {
namespace {

constexpr int linked = 5;
constexpr int relabellings = 128;
constexpr Count fewest_linked_points = 16;

using Links = std::vector<std::array<int, linked>>;

/// Divides each column by the narrowest central range that is not 0, which far rows do not change.
void scale_by_quantiles(Points& points) {
    const Count n = points.size();
    Units units = Units::identity(points.dimension);
    for_each_threaded("quantiles", points.dimension, [&](Count c) {
        std::vector<double> column = points.columns(static_cast<int>(c), 1);
        sort_numbers(column);
        Count tail = n / 8;
        while (tail > 0 && column[tail] == column[n - 1 - tail]) tail /= 2;
        units.scale[c] = column[n - 1 - tail] - column[tail];
    });
    units.to_model(points);
}

Links links_among(const Points& points) {
    const KdTree tree(points, 16);
    Links links(points.size());
    for_each_threaded("links", tree.first_leaf(), [&](Count leaf) {
        visit_nearest(tree, tree, {leaf, 1}, linked + 1, [&](Count i, const Neighbour* near) {
            // Among equal points, a point need not be the first on its own list.
            for (int k = 0, kept = 0; kept < linked; ++k) {
                const Count other = tree.origin(near[k].index);
                if (other != i || k > kept) links[i][kept++] = static_cast<int>(other);
            }
        });
    });
    return links;
}

/// `of_p` lists the points of one side.
double own_share(const Links& links, std::span<const Count> of_p) {
    std::vector<std::uint8_t> sides(links.size(), 1);
    for (const Count i : of_p) sides[i] = 0;
    std::array<Count, 2> own{};
    for (std::size_t i = 0; i < links.size(); ++i) {
        int same = 0;
        for (const int other : links[i]) same += sides[other] == sides[i] ? 1 : 0;
        own[sides[i]] += same;
    }
    const auto total = static_cast<double>(links.size());
    const auto beyond_chance = [&](int side, double size) {
        return std::max(0.0, static_cast<double>(own[side]) / (linked * size) - (size - 1) / (total - 1));
    };
    const auto size = static_cast<double>(of_p.size());
    return std::hypot(beyond_chance(0, size), beyond_chance(1, total - size)) / std::sqrt(2.0);
}

}  // namespace

// The links do not depend on the sides, so one search serves every trial of the permutation test.
Distance own_neighbours(const Comparison& comparison) {
    const int d = comparison.dimension();
    const auto most =
        static_cast<Count>(d <= 4 ? 8192 : std::clamp(std::sqrt(6e7 / (0.3 + 0.07 * d)), 512.0, 8192.0));
    const Count m = std::min(comparison.particles(), most);
    const Count n =
        comparison.against(Reference::Kind::file) ? std::min(comparison.reference.rows(), most) : m;
    if (std::min(n, m) < fewest_linked_points)
        return Distance::withheld("it takes at least " + std::to_string(fewest_linked_points) +
                                  " points a side");
    Points pooled = gather_rows(comparison.comm, comparison.position, {0, m});
    Distance distance;
    comparison.comm.together([&] {
        const Points data = comparison.reference.points({0, n});
        pooled.values.insert(pooled.values.end(), data.values.begin(), data.values.end());
        // Ties are broken by place, which must not tell the side.
        const Stream stream{comparison.seed, Purpose::measure_splits};
        const std::vector<Count> order = random_choice(stream, 0, n + m, n + m);
        pooled = rows_of(pooled, order);
        scale_by_quantiles(pooled);
        const Links links = links_among(pooled);
        std::vector<Count> of_p;
        for (Count i = 0; i < n + m; ++i) {
            if (order[i] >= m) of_p.push_back(i);
        }
        std::vector<double> floors(relabellings);
        for_each_threaded("relabellings", relabellings, [&](Count k) {
            floors[k] = own_share(links, random_choice(stream, 1 + k, n + m, n));
        });
        const double floor = length_of(floors) / std::sqrt(relabellings);
        distance = {{own_share(links, of_p), floor, {}}, {floor, mean_of(floors).error, {}}, m, {}};
        if (comparison.false_alarms > 0)
            distance.threshold = threshold_of(floors, 1, comparison.false_alarms / 2);
    });
    return distance;
}

}  // namespace driftback
