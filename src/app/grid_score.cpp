#include "app/grid_score.hpp"

#include <algorithm>

#include "app/grid_arrays.hpp"
#include "grid/point_formulas.hpp"
#include "grid/score_slice.hpp"

namespace driftback {
namespace {

std::string slice_name(std::size_t index) {
    return "grid_slice_" + std::to_string(index);
}

}  // namespace

int most_score_slices(const Grid& grid) {
    return static_cast<int>(std::clamp<Count>((Count{1} << 26) / grid.cells() / grid.dimension(), 16, 256));
}

void ScoreSlices::offer(const Communicator& comm, State& state, const Grid& grid, const Sde& sde,
                        const CellValues& p, double t, double step_change, bool last) {
    change += step_change;
    if (!times.empty() && !last && change < spacing) return;
    if (std::ssize(times) == most_score_slices(grid)) {
        for (std::size_t k = 1; k < times.size(); ++k) {
            auto slice = state.extract(slice_name(k));
            if (k % 2 != 0) continue;
            times[k / 2] = times[k];
            state.emplace(slice_name(k / 2), std::move(slice.mapped()));
        }
        times.resize((times.size() + 1) / 2);
        spacing *= 2;
    }
    const auto on_cells = [&](const Exprs& formulas) {
        return formulas.empty() ? Points()
                                : PointFormulas(formulas, centres_of(grid, {0, grid.cells()})).at_time(t);
    };
    store_whole(
        comm, state, slice_name(times.size()),
        score_slice(grid, comm.concatenate(p), on_cells(balancing_score(sde)), on_cells(jumping_noise(sde))),
        Scalar::float32);
    times.push_back(t);
    change = 0;
}

void ScoreSlices::finish(const Communicator& comm, State& state, const Grid& grid) const {
    const int d = grid.dimension();
    const int width = d * static_cast<int>(times.size());
    Field joined(grid_score, Scalar::float32, grid.cells(), width, comm.owned(grid.cells()));
    for_pieces(joined.owned(), piece_rows(width), [&](IdRange piece) {
        Points rows(piece.count, width);
        for (std::size_t k = 0; k < times.size(); ++k) {
            const Points slice = state.at(slice_name(k)).points(piece);
            for (Count i = 0; i < piece.count; ++i) std::copy_n(slice[i], d, rows[i] + k * d);
        }
        joined.set_points(piece.first, rows);
    });
    for (std::size_t k = 0; k < times.size(); ++k) state.erase(slice_name(k));
    state.insert_or_assign(grid_score, std::move(joined));
    Points column;
    column.values = times;
    store_whole(comm, state, grid_score_times, column);
}

}  // namespace driftback
