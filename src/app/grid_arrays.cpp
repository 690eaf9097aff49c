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

/// A row for each axis: its cells, the kind and the place of each wall, and then its grading, padded with
/// zeros. Checkpoints of formats 1 and 2 have equal cells, and their rows end after the walls.
void store_box(const Communicator& comm, State& state, const Grid& grid) {
    std::vector<std::vector<double>> lists;
    std::size_t width = 0;
    for (const GridAxis& axis : grid.axes) {
        const auto& [foci, breaks, lumps, rough] = axis.grading;
        std::vector<double>& list = lists.emplace_back();
        list = {1.0 * axis.cells, static_cast<double>(axis.lower.kind), axis.lower.at,
                static_cast<double>(axis.upper.kind), axis.upper.at};
        list.insert(list.end(), {axis.truncates ? 1.0 : 0.0, rough ? 1.0 : 0.0,
                                 static_cast<double>(foci.size()), static_cast<double>(breaks.size())});
        for (const auto& [depth, order, power, release] : lumps)
            list.insert(list.end(), {depth, order, power, static_cast<double>(release)});
        for (const auto& [at, size, weight] : foci) list.insert(list.end(), {at, size, weight});
        list.insert(list.end(), breaks.begin(), breaks.end());
        width = std::max(width, list.size());
    }
    Points rows(grid.dimension(), static_cast<int>(width));
    for (int a = 0; a < grid.dimension(); ++a) std::ranges::copy(lists[a], rows[a]);
    store_whole(comm, state, grid_box, rows);
}

Grid load_box(const Communicator& comm, const State& state) {
    const Points rows = load_whole(comm, state, grid_box);
    Grid grid;
    for (Count a = 0; a < rows.size(); ++a) {
        int column = 0;
        const auto next = [&] { return column < rows.dimension ? rows[a][column++] : 0; };
        GridAxis axis{static_cast<int>(next())};
        for (const int high : {0, 1}) axis.side(high) = {static_cast<Boundary>(next()), next()};
        auto& [foci, breaks, lumps, rough] = axis.grading;
        axis.truncates = next() != 0;
        rough = next() != 0;
        foci.resize(static_cast<std::size_t>(next()));
        breaks.resize(static_cast<std::size_t>(next()));
        for (Lump& lump : lumps) lump = {next(), next(), next(), static_cast<Lump::Release>(next())};
        for (Focus& focus : foci) focus = {next(), next(), next()};
        for (double& at : breaks) at = next();
        grid.axes.push_back(axis.cells > 0 ? axis.with_cells(axis.cells) : axis);
    }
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
    for (const GridAxis& axis : grid.axes) {
        table->axes.push_back({axis.cells, axis.lower.at, axis.upper.at, axis.periodic()});
        for (int i = 0; i < axis.cells && axis.graded(); ++i)
            table->axes.back().centres.push_back(axis.centre(i));
        table->axes.back().singular = {axis.singular(0), axis.singular(1)};
    }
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
