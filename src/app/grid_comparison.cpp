#include "app/grid_comparison.hpp"

#include <algorithm>

#include "grid/density.hpp"
#include "measure/binned_kl.hpp"
#include "measure/wasserstein.hpp"

namespace driftback {

Json compare_with_grid(const Communicator& comm, const Problem& problem, const Grid& grid,
                       const CellValues& p, const Field& sample) {
    const std::vector<double> all_cells = comm.concatenate(p);
    if (std::ranges::max(all_cells) == 0) {
        const Json none = json_of(Estimate::withheld("the grid has no mass left"));
        return {{"w2", none}, {"kl_pq", none}, {"kl_qp", none}};
    }
    const Mixture law = as_mixture(grid, all_cells);
    const Units units{std::vector<double>(grid.dimension()), problem.data.units.scale};
    const Count points =
        grid.dimension() == 1 ? std::min<Count>(sample.total(), 1 << 15) : problem.grid->points;
    const Distance w2 =
        sampled_wasserstein({comm, sample, law, law, units, problem.seed}, Cost::squared_distance, points);
    const Divergences kl = binned_kl(grid, all_cells, gather_rows(comm, sample, {0, sample.total()}));
    return {{"w2", json_of(w2)}, {"kl_pq", json_of(kl.pq)}, {"kl_qp", json_of(kl.qp)}};
}

}  // namespace driftback
