#include "grid/detail/line_solver.hpp"

namespace driftback::detail {

void LineSolver::factor(double shift) {
    const Count n = mesh_.own_cells();
    const auto& [up, down, ahead, behind] = generator_.faces(0);
    rows_.assign(n + 4, {});
    auto* row = rows_.data() + 2;
    for (Count k = 0; k < n; ++k) {
        // The weights of the fitted fluxes through the faces i − 2 to i + 1.
        const Count i = k + ghosts;
        const double own = 1 + behind[i] - ahead[i - 1];
        const std::array c = {behind[i - 1], -own - behind[i - 1], own - ahead[i], ahead[i]};
        row[k] = {c[0] * up[i - 2], c[1] * up[i - 1] - c[0] * down[i - 2], 0,
                  c[3] * up[i + 1] - c[2] * down[i], -c[3] * down[i + 1]};
    }
    // The sums of the next three columns, over the rows that are left.
    std::array<double, 3> sums = {shift + down[ghosts - 1], shift, shift};
    for (Count k = 0; k < n; ++k) {
        if (k == n - 1) sums[0] += up[k + ghosts];
        const double inverse = 1 / (sums[0] - row[k + 1][1] - row[k + 2][0]);
        const double first = row[k][3] *= inverse;
        const double second = row[k][4] *= inverse;
        row[k][2] = inverse;
        row[k + 1][3] -= row[k + 1][1] * second;
        row[k + 2][1] -= row[k + 2][0] * first;
        sums = {sums[1] - sums[0] * first, sums[2] - sums[0] * second, shift};
    }
}

void LineSolver::apply(Vec in, Vec out) const {
    const Count n = mesh_.own_cells();
    const ReadEntries right_side(in);
    const Entries entries(out);
    const double* b = right_side.data();
    double* x = entries.data();
    const auto* row = rows_.data() + 2;
    // Each sweep carries the last two values that it found.
    const auto sweep = [&](bool rising, const auto& value) {
        double last = 0;
        double before = 0;
        for (Count step = 0; step < n; ++step) {
            const Count k = rising ? step : n - 1 - step;
            x[k] = value(k, last, before);
            before = last;
            last = x[k];
        }
    };
    if (generator_.transposed()) {
        sweep(true, [&](Count k, double last, double before) {
            return b[k] - row[k - 2][4] * before - row[k - 1][3] * last;
        });
        sweep(false, [&](Count k, double last, double before) {
            return (x[k] - row[k + 2][0] * before) * row[k][2] - row[k + 1][1] * row[k][2] * last;
        });
    } else {
        sweep(true, [&](Count k, double last, double before) {
            return (b[k] - row[k][0] * before) * row[k][2] - row[k][1] * row[k][2] * last;
        });
        sweep(false, [&](Count k, double last, double before) {
            return x[k] - row[k][4] * before - row[k][3] * last;
        });
    }
}

}  // namespace driftback::detail
