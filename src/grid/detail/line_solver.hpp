#pragma once

#include <array>
#include <vector>

#include "grid/detail/generator.hpp"

namespace driftback::detail {

/// The LU factors of shift · I − A on a line that is not periodic, where it has five diagonals. Each pivot is
/// its column's known sum less the entries below it, as in Grassmann, Taksar and Heyman's elimination. So no
/// mass is lost in rounding, however stiff the smallest cells are, which a general LU cannot promise.
class LineSolver {
public:
    LineSolver(const Mesh& mesh, const Generator& generator) : mesh_(mesh), generator_(generator) {}

    void factor(double shift);
    void apply(Vec in, Vec out) const;

private:
    const Mesh& mesh_;
    const Generator& generator_;
    /// For each cell: two entries of L, the inverse of the pivot, and two of U over the pivot. Two rows of
    /// zeros stand at each end.
    std::vector<std::array<double, 5>> rows_;
};

}  // namespace driftback::detail
