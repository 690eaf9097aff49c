#include "measure/copies.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/backend.hpp"
#include "model/draw.hpp"
#include "transport/kd_tree.hpp"

namespace driftback {

// A copy lies within the blur's radius of a row. In a dense table so do many points that are not copies.
// Their share is the larger of two: that of the samples after moving each two radii in a random direction,
// which takes a copy off its row, and that of the rows which have another row as near.
Estimate copied_share(const Comparison& comparison, double blur) {
    const int d = comparison.dimension();
    const double radius = blur * (std::sqrt(d) + 2.5);
    const Count affordable = d <= 4 ? 16384 : Count{2'000'000'000} / (comparison.law.modes() * d);
    const Count points =
        std::min(comparison.particles(), std::clamp<Count>(affordable, 256, std::min(16384, (1 << 22) / d)));
    const Points sample = gather_rows(comparison.comm, comparison.position, {0, points});
    const KdTree rows(comparison.law.means, 16);
    const auto rows_near = [&](const double* x, std::size_t wanted) {
        std::array<Shortlist::Entry, 2> entries{};
        Shortlist list({entries.data(), wanted});
        for (std::size_t k = 0; k < wanted; ++k) list.offer(radius * radius, -1);
        rows.nearest(x, list);
        return entries[wanted - 1].index >= 0 ? 1.0 : 0.0;
    };

    const IdRange mine = even_part(points, comparison.comm.rank(), comparison.comm.size());
    Points moved = draw(centred_gaussian(d), {comparison.seed, Purpose::copy_probe}, mine);
    const std::vector<double> origin(d);
    Points hits(mine.count, 3);
    for_each_threaded("copies", mine.count, [&](Count i) {
        const double* x = sample[mine.first + i];
        const double length = std::sqrt(squared_distance(moved[i], origin.data(), d));
        for (int c = 0; c < d; ++c) moved[i][c] = x[c] + 2 * radius * moved[i][c] / length;
        hits[i][0] = rows_near(x, 1);
        hits[i][1] = rows_near(moved[i], 1);
        hits[i][2] = rows_near(rows.points()[(mine.first + i) * rows.points().size() / points], 2);
    });
    hits.values = comparison.comm.concatenate(hits.values);
    if (points < 16) return Estimate::withheld("it takes at least 16 particles");

    const Estimate near = mean_of(hits.columns(0, 1));
    const Estimate chance =
        std::ranges::max(mean_of(hits.columns(1, 1)), mean_of(hits.columns(2, 1)), {}, &Estimate::value);
    if (chance.value > 0.95)
        return Estimate::withheld("the rows lie closer together than the last step can tell apart");
    const double share = std::max(0.0, (near.value - chance.value) / (1 - chance.value));
    return {share, std::hypot(near.error, (1 - share) * chance.error) / (1 - chance.value), {}};
}

}  // namespace driftback
