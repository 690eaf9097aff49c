#pragma once

// The arrays that pass between the grid's stage and those of the ensembles. Every function is collective.

#include <map>
#include <memory>
#include <string>

#include "app/arrays.hpp"
#include "grid/grid.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

inline const char* const grid_box = "grid_box";
inline const char* const grid_density = "grid_density";  // at T
inline const char* const grid_score = "grid_score";      // for each cell, the score at each time
inline const char* const grid_score_times = "grid_score_times";

void store_cells(const Communicator& comm, State& state, const std::string& name, const Grid& grid,
                 const CellValues& values);
CellValues load_cells(const State& state, const std::string& name);

void store_box(const Communicator& comm, State& state, const Grid& grid);
Grid load_box(const Communicator& comm, const State& state);

Mixture load_final_law(const Communicator& comm, const State& state);
std::shared_ptr<const ScoreTable> load_score_table(const Communicator& comm, const State& state);

}  // namespace driftback
