#include "metrics/rounding.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/backend.hpp"
#include "measure/estimate.hpp"
#include "metrics/sorting.hpp"

namespace driftback {
namespace {

/// A step of rounding is the least among so many gaps between distinct numbers.
constexpr Count stretch = 64;

/// A column's distinct numbers, with the step of rounding at each.
struct Lattice {
    std::vector<double> values;
    std::vector<double> steps;  // none if the column is to stay as it is
    bool has_atoms = false;
};

/// With significant digits the step jumps at each power of ten, so each number takes the larger of the steps
/// on its two sides.
std::vector<double> steps_at(const std::vector<double>& values) {
    const Count gaps = std::ssize(values) - 1;
    std::vector<double> least(gaps);  // of the gaps from this one on
    for (Count i = 0; i < gaps; ++i) least[i] = values[i + 1] - values[i];
    for (Count reach = 1; reach < stretch; reach *= 2) {
        for (Count i = 0; i + reach < gaps; ++i) least[i] = std::min(least[i], least[i + reach]);
    }
    const Count last = std::max<Count>(0, gaps - stretch);
    std::vector<double> steps(values.size());
    for (Count i = 0; i <= gaps; ++i)
        steps[i] = std::max(least[std::min(i, last)], least[std::clamp<Count>(i - stretch, 0, last)]);
    return steps;
}

Lattice lattice_of(std::vector<double> column) {
    sort_numbers(column);
    Lattice lattice;
    std::vector<double>& values = lattice.values;
    std::vector<double> counts;
    for (const double value : column) {
        if (values.empty() || values.back() != value) {
            values.push_back(value);
            counts.push_back(0);
        }
        ++counts.back();
    }
    if (values.size() == column.size() || values.size() == 1) return {};

    lattice.steps = steps_at(values);
    double tied = 0;      // pairs of equal numbers
    double adjacent = 0;  // pairs that are one step apart
    for (std::size_t i = 0; i < values.size(); ++i) {
        tied += counts[i] * (counts[i] - 1) / 2;
        if (i > 0 && values[i] - values[i - 1] < 1.5 * lattice.steps[i])
            adjacent += counts[i - 1] * counts[i];
    }
    // Rounding a density leaves twice as many pairs a step apart as tied.
    const bool coarse = std::ranges::min(lattice.steps) > deviation_of(column) / 2;
    if (!coarse && tied <= 0.75 * adjacent + 3 * std::sqrt(adjacent)) return lattice;
    return {{}, {}, 100 * values.size() < 99 * column.size()};
}

}  // namespace

bool undo_rounding(Points& points, Stream stream) {
    std::vector<Lattice> lattices(points.dimension);
    for_each_threaded("rounding", points.dimension,
                      [&](Count c) { lattices[c] = lattice_of(points.columns(static_cast<int>(c), 1)); });
    for_thread_parts("rounding", points.size(), [&](int, IdRange rows) {
        for (int c = 0; c < points.dimension; ++c) {
            const auto& [values, steps, has_atoms] = lattices[c];
            for (Count i = rows.first; i < rows.end() && !steps.empty(); ++i)
                points[i][c] += (uniform(stream, i, c) - 0.5) *
                                steps[std::ranges::lower_bound(values, points[i][c]) - values.begin()];
        }
    });
    return std::ranges::none_of(lattices, &Lattice::has_atoms);
}

}  // namespace driftback
