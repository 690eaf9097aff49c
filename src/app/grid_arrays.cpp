#include "app/grid_arrays.hpp"

#include <algorithm>

#include "grid/density.hpp"
#include "parallel/gather.hpp"

namespace driftback {

void store_cells(const Communicator& comm, State& state, const std::string& name, const Grid& grid,
                 const CellValues& values) {
    Field field(name, Scalar::float64, grid.cells(), 1, comm.owned(grid.cells()));
    field.copy_from_host(field.owned(), values.data());
    state.insert_or_assign(name, std::move(field));
}

CellValues load_cells(const State& state, const std::string& name) {
    return state.at(name).points(state.at(name).owned()).values;
}

void store_box(const Communicator& comm, State& state, const Grid& grid) {
    Points rows(0, 5);
    for (const auto& [cells, lower, upper] : grid.axes) {
        rows.values.insert(rows.values.end(), {1.0 * cells, static_cast<double>(lower.kind), lower.at,
                                               static_cast<double>(upper.kind), upper.at});
    }
    store_whole(comm, state, grid_box, rows);
}

Grid load_box(const Communicator& comm, const State& state) {
    const Points rows = load_whole(comm, state, grid_box);
    const auto wall = [](const double* pair) { return Wall{static_cast<Boundary>(pair[0]), pair[1]}; };
    Grid grid;
    for (Count a = 0; a < rows.size(); ++a)
        grid.axes.push_back({static_cast<int>(rows[a][0]), wall(rows[a] + 1), wall(rows[a] + 3)});
    return grid;
}

Mixture load_final_law(const Communicator& comm, const State& state) {
    return as_mixture(load_box(comm, state), load_whole(comm, state, grid_density).values);
}

std::shared_ptr<const ScoreTable> load_score_table(const Communicator& comm, const State& state) {
    const Grid grid = load_box(comm, state);
    const Field& stored = state.at(grid_score);
    const int d = grid.dimension();
    auto table = std::make_shared<ScoreTable>();
    for (const GridAxis& axis : grid.axes)
        table->axes.push_back({axis.cells, axis.lower.at, axis.upper.at, axis.periodic()});
    table->times = load_whole(comm, state, grid_score_times).values;
    comm.together([&] { table->values.resize(stored.total() * stored.width()); });
    for_pieces({0, stored.total()}, piece_rows(stored.width()), [&](IdRange piece) {
        const Points rows = gather_rows(comm, stored, piece);
        for (Count time = 0; time < std::ssize(table->times); ++time) {
            for (Count i = 0; i < piece.count; ++i)
                std::copy_n(rows[i] + time * d, d,
                            &table->values[(time * grid.cells() + piece.first + i) * d]);
        }
    });
    return table;
}

}  // namespace driftback
