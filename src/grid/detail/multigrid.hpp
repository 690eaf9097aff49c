#pragma once

#include <array>
#include <vector>

#include "grid/detail/generator.hpp"

namespace driftback::detail {

/// A V-cycle for shift · I − A with the fitted fluxes alone, in two or three dimensions. Each rank merges its
/// cells in pairs along the axes that are coupled most strongly, so any size will do, and a cycle costs a few
/// sweeps with no matrix. Collective over the mesh's ranks.
class Multigrid {
public:
    Multigrid(const Mesh& mesh, const Generator& generator);
    ~Multigrid();

    /// Takes the generator's fluxes as they are now. Smoothing `by_lines` costs three times as much, but
    /// copes with any anisotropy, as graded cells have, and all axes are then merged.
    void build(bool by_lines);
    void set_shift(double shift);
    void apply(Vec in, Vec out);

private:
    struct Level;
    bool add_level();
    void cycle(std::size_t depth);

    const Mesh& mesh_;
    const Generator& generator_;
    std::vector<Level> levels_;
    std::size_t used_ = 0;  // below these the shift alone makes smoothing converge
    double shift_ = -1;
    bool by_lines_ = false;
};

}  // namespace driftback::detail
