#include "metrics/whole_ensemble.hpp"

#include <algorithm>

#include "transport/quantise.hpp"

namespace driftback {

Distance lumped_wasserstein(const Comparison& comparison, Cost cost, Count points) {
    const Communicator& comm = comparison.comm;
    const auto source = [&](Count size, const std::function<Points(IdRange)>& rows) {
        return CloudSource{comparison.dimension(), size, true, [&comparison, rows](IdRange ids) {
                               Points piece = rows(ids);
                               comparison.units.to_user(piece);
                               return equally_weighted(std::move(piece));
                           }};
    };
    const CloudSource ensemble = source(comparison.particles(), [&](IdRange ids) {
        return comparison.position.points(ids.first < points ? ids.overlap({0, points})
                                                             : IdRange{ids.first, 0});
    });
    const Reference& reference = comparison.reference;
    const CloudSource data = source(points, [&](IdRange ids) { return reference.points(ids); });
    const Partition partition = partition_for(comm, data, ensemble);

    // A perfect sampler stands in for the ensemble twice, since the floor is noisy too.
    constexpr int floors = 2;
    std::vector<Bracket> brackets;
    for (int k = 0; k <= floors; ++k) {
        const auto perfect = [&](Points Pair::* side) {
            return source(points, [&, side](IdRange ids) { return reference.perfect_piece(k, ids).*side; });
        };
        const Lumped p = lump(comm, partition, k == 0 ? data : perfect(&Pair::p), cost);
        const Lumped q = lump(comm, partition, k == 0 ? ensemble : perfect(&Pair::q), cost);
        brackets.push_back(bracket_of(comm, p, q, cost));
        comparison.progress((k + 1.0) / (floors + 1));
    }
    const double root = std::sqrt(static_cast<double>(points));
    Estimate floor = mean_of(std::array{brackets[1].value, brackets[2].value});
    floor.error = std::max({floor.error, brackets[1].spread / root, brackets[2].spread / root});
    // Held-out rows have an error of their own, which can be as large as their floor.
    const double of_rows = comparison.against(Reference::Kind::held_out) ? floor.value / 3 : 0;
    return {{brackets[0].value, std::hypot(brackets[0].spread / root, of_rows), {}},
            floor,
            points,
            brackets[0].gap,
            brackets[0].whole};
}

}  // namespace driftback
