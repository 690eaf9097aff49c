#include "metrics/kl.hpp"

#include <algorithm>
#include <cmath>

#include "metrics/rounding.hpp"
#include "metrics/significance.hpp"
#include "metrics/sorting.hpp"
#include "model/density.hpp"

namespace driftback {
namespace {

using Kind = Reference::Kind;

/// Past this many modes times points, neighbours stand in for the density.
constexpr double most_density_terms = 2e8;

/// Against held-out rows even a perfect sampler scores above zero, by an amount that depends on the split.
/// The result has a column for each direction.
Points floors_of(const Comparison& comparison, Count points) {
    Points floors(0, 2);
    for (int trial = 0; trial < std::max(comparison.repeats, 8); ++trial) {
        const auto [p, q] = comparison.reference.perfect(trial, {points, points});
        floors.append(plain_divergences(comparison.comm, p, q).data());
    }
    return floors;
}

bool have_same_rows(const Points& a, const Points& b) {
    const auto sorted_column = [](const Points& rows) {
        std::vector<double> column = rows.columns(0, 1);
        sort_numbers(column);
        return column;
    };
    return sorted_column(a) == sorted_column(b) &&
           distinct(equally_weighted(a)).points.values == distinct(equally_weighted(b)).points.values;
}

}  // namespace

Divergences kl_divergences(const Comparison& comparison) {
    const Communicator& comm = comparison.comm;
    const Reference& reference = comparison.reference;
    if (const std::string why = reference.why_no_density(); !why.empty()) return Divergences::withheld(why);
    const bool file = comparison.against(Kind::file);
    if (const std::string why = why_no_neighbours(
            comparison.dimension(),
            std::min(comparison.particles(), file ? reference.rows() : comparison.particles()));
        !why.empty())
        return Divergences::withheld(why);
    const bool held_out = comparison.against(Kind::held_out);
    const Count most =
        std::min<Count>(most_neighbour_points(comparison.dimension()), held_out ? 1 << 15 : 1 << 30);
    Points q = gather_rows(comm, comparison.position, {0, std::min(comparison.particles(), most)});
    Points p;
    bool repeats = false;
    comm.together([&] {
        p = reference.points({0, file ? std::min(reference.rows(), most) : q.size()});
        repeats = (file && p.size() == q.size() && have_same_rows(p, q)) ||
                  (file && !undo_rounding(p, {comparison.seed + 1, Purpose::dither})) ||
                  !undo_rounding(q, {comparison.seed, Purpose::dither});
    });
    if (repeats)
        return Divergences::withheld(
            "there are repeated points or values that fine rounding does not explain, so there is no "
            "density");

    std::optional<KnownDensity> known;
    if (const Mixture* law = reference.mixture();
        law != nullptr && static_cast<double>(law->modes() * q.size()) <= most_density_terms) {
        const Density density(*law);
        const auto shared = [&](const Points& x) {
            return comm.concatenate(
                density.logarithm(x.slice(even_part(x.size(), comm.rank(), comm.size()))));
        };
        known.emplace();
        known->at_p = shared(p);
        known->at_q = shared(q);
    }
    if (held_out) {
        const Points floors = floors_of(comparison, q.size());
        const std::array ways = {floors.columns(0, 1), floors.columns(1, 1)};
        Divergences kl = neighbour_divergences(comm, std::move(p), std::move(q), known, comparison.progress,
                                               {deviation_of(ways[0]), deviation_of(ways[1])});
        kl.floor_pq = mean_of(ways[0]);
        kl.floor_qp = mean_of(ways[1]);
        return kl;
    }
    Divergences kl = neighbour_divergences(comm, std::move(p), std::move(q), known, comparison.progress);
    // Above three dimensions the bias can put a narrow sampler below a perfect one.
    if (comparison.dimension() <= 3 && comparison.false_alarms > 0)
        kl.critical = student_critical_value(comparison.false_alarms / 2, kl_batches - 1);
    return kl;
}

}  // namespace driftback
