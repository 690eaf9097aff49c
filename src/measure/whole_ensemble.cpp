#include "measure/whole_ensemble.hpp"

#include <algorithm>

#include "model/draw.hpp"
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
    const auto draws = [&](const Mixture& law, Purpose purpose, int set) {
        return source(points, [&, purpose, set](IdRange ids) {
            return draw(law, {comparison.seed, purpose}, {set * points + ids.first, ids.count});
        });
    };
    const CloudSource ensemble = source(comparison.particles(), [&](IdRange ids) {
        return comparison.position.points(ids.first < points ? ids.overlap({0, points})
                                                             : IdRange{ids.first, 0});
    });
    const CloudSource data = draws(comparison.reference, Purpose::measure_data, 0);
    const Partition partition = partition_for(comm, data, ensemble);

    // A perfect sampler stands in for the ensemble twice, since the floor is noisy too.
    constexpr int floors = 2;
    const Lumped lumped_data = lump(comm, partition, data, cost);
    std::vector<Bracket> brackets;
    for (int k = 0; k <= floors; ++k) {
        const Lumped other =
            lump(comm, partition, k == 0 ? ensemble : draws(comparison.law, Purpose::measure_floor, k), cost);
        brackets.push_back(bracket_of(comm, lumped_data, other, cost));
        comparison.progress((k + 1.0) / (floors + 1));
    }
    const double root = std::sqrt(static_cast<double>(points));
    Estimate floor = mean_of(std::array{brackets[1].value, brackets[2].value});
    floor.error = std::max({floor.error, brackets[1].spread / root, brackets[2].spread / root});
    return {{brackets[0].value, brackets[0].spread / root, {}},
            floor,
            points,
            brackets[0].gap,
            brackets[0].whole};
}

}  // namespace driftback
