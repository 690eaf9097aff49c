#include "measure/kl.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/density.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

/// Past this many modes times points, neighbours stand in for the density.
constexpr double most_density_terms = 2e8;

std::vector<double> shared_log_density(const Communicator& comm, const Mixture& law, const Points& points) {
    return comm.concatenate(
        log_density(law, points.slice(even_part(points.size(), comm.rank(), comm.size()))));
}

Divergences against_reference(const Comparison& comparison, Points q) {
    const Mixture& law = comparison.reference;
    Points p = draw(law, {comparison.seed, Purpose::measure_data}, {0, q.size()});
    std::optional<KnownDensity> known;
    if (static_cast<double>(law.modes() * q.size()) <= most_density_terms)
        known = {shared_log_density(comparison.comm, law, p), shared_log_density(comparison.comm, law, q)};
    return neighbour_divergences(comparison.comm, std::move(p), std::move(q), known, comparison.progress);
}

}  // namespace

Divergences kl_divergences(const Comparison& comparison) {
    if (comparison.reference.is_discrete())
        return Divergences::withheld("the data are a finite set of points, with no density");
    if (!comparison.reference.has_density()) {
        return Divergences::withheld(
            "the data have no density: they do not vary in some direction, as with a constant column");
    }
    const Count points = std::min(comparison.particles(), most_neighbour_points(comparison.dimension()));
    Points q = gather_rows(comparison.comm, comparison.position, {0, points});
    if (comparison.position.type() == Scalar::float32) dither(q, comparison.seed);
    Divergences kl = against_reference(comparison, std::move(q));
    if (comparison.held_out()) {
        const Divergences floor = against_reference(
            comparison, draw(comparison.law, {comparison.seed, Purpose::measure_floor}, {0, points}));
        kl.floor_pq = floor.pq;
        kl.floor_qp = floor.qp;
    }
    return kl;
}

}  // namespace driftback
