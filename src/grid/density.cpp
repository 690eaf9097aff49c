#include "grid/density.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace driftback {
namespace {

template <class Term>
double integrate(const Communicator& comm, const Grid& grid, std::size_t count, const Term& term) {
    long double sum = 0;
    for (std::size_t k = 0; k < count; ++k) sum += term(k);
    return comm.reduced(static_cast<double>(sum), MPI_SUM) * grid.cell_volume();
}

}  // namespace

double mass_of(const Communicator& comm, const Grid& grid, const CellValues& p) {
    return integrate(comm, grid, p.size(), [&](std::size_t k) { return p[k]; });
}

double distance_between(const Communicator& comm, const Grid& grid, const CellValues& p,
                        const CellValues& q) {
    return integrate(comm, grid, p.size(), [&](std::size_t k) { return std::abs(p[k] - q[k]); });
}

double integral_of(const Communicator& comm, const Grid& grid, const CellValues& phi, const CellValues& p) {
    const double undefined = integrate(
        comm, grid, p.size(), [&](std::size_t k) { return std::isfinite(phi[k]) ? 0 : std::abs(p[k]); });
    const double sum = integrate(comm, grid, p.size(),
                                 [&](std::size_t k) { return std::isfinite(phi[k]) ? phi[k] * p[k] : 0; });
    return undefined > 1e-7 * std::abs(mass_of(comm, grid, p)) ? NAN : sum;
}

double make_nonnegative(const Communicator& comm, const Grid& grid, CellValues& p, double mass) {
    const double negative =
        integrate(comm, grid, p.size(), [&](std::size_t k) { return std::max(-p[k], 0.0); });
    for (double& value : p) value = value > 0 ? value : 0;
    const double positive = mass_of(comm, grid, p);
    const double factor = positive > 0 ? std::max(mass, 0.0) / positive : 0;
    for (double& value : p) value *= factor;
    return negative;
}

std::vector<std::vector<double>> marginals_of(const Communicator& comm, const Grid& grid,
                                              const CellValues& p) {
    std::vector<std::vector<double>> marginals;
    marginals.reserve(grid.axes.size());
    for (const GridAxis& axis : grid.axes) marginals.emplace_back(axis.cells);
    const double volume = grid.cell_volume();
    grid.for_cells(comm.owned(grid.cells()), [&](Count k, const int* index) {
        for (int a = 0; a < grid.dimension(); ++a) marginals[a][index[a]] += p[k] * volume;
    });
    for (std::vector<double>& marginal : marginals) comm.reduce(std::span(marginal), MPI_SUM);
    return marginals;
}

GridMoments moments_on(const Communicator& comm, const Grid& grid, const CellValues& p) {
    const int d = grid.dimension();
    GridMoments moments{std::vector<double>(d), Points(d, d)};
    std::vector<std::vector<double>> offsets = marginals_of(comm, grid, p);
    const double mass = std::accumulate(offsets[0].begin(), offsets[0].end(), 0.0);
    for (int a = 0; a < d; ++a) {
        const GridAxis& axis = grid.axes[a];
        for (int i = 0; i < axis.cells; ++i) moments.mean[a] += offsets[a][i] / mass * axis.centre(i);
        for (int i = 0; i < axis.cells; ++i) offsets[a][i] = axis.centre(i) - moments.mean[a];
    }
    grid.for_cells(comm.owned(grid.cells()), [&](Count k, const int* index) {
        for (int a = 0; a < d; ++a) {
            for (int b = 0; b < d; ++b)
                moments.covariance[a][b] += p[k] * (offsets[a][index[a]] * offsets[b][index[b]]);
        }
    });
    comm.reduce(std::span(moments.covariance.values), MPI_SUM);
    for (double& entry : moments.covariance.values) entry *= grid.cell_volume() / mass;
    return moments;
}

PerSide edge_masses(const Grid& grid, const std::vector<std::vector<double>>& marginals) {
    PerSide edges{};
    for (int a = 0; a < grid.dimension(); ++a) {
        for (const int high : {0, 1}) {
            if (grid.axes[a].side(high).kind != Boundary::open) continue;
            edges[a][high] = std::max(0.0, high != 0 ? marginals[a].back() : marginals[a].front()) *
                             grid.axes[a].cells / 50;
        }
    }
    return edges;
}

CellValues density_of_x(const Grid& grid, IdRange ids, CellValues p) {
    grid.for_cells(ids, [&](Count k, const int* index) {
        for (int a = 0; a < grid.dimension(); ++a) p[k] *= grid.axes[a].h() / grid.axes[a].extent(index[a]);
    });
    return p;
}

Mixture as_mixture(const Grid& grid, const std::vector<double>& all_cells) {
    const int d = grid.dimension();
    Mixture law{{}, Points(0, d), Points(0, d), Points(0, d)};
    const double negligible = 1e-13 * std::ranges::max(all_cells);
    grid.for_cells({0, grid.cells()}, [&](Count k, const int* index) {
        if (all_cells[k] <= negligible) return;
        const bool own_shape = grid.graded() || law.weights.empty();
        law.weights.push_back(all_cells[k]);
        for (int a = 0; a < d; ++a) {
            law.means.values.push_back(grid.axes[a].centre(index[a]));
            if (own_shape) law.variances.values.push_back(std::pow(grid.axes[a].size(index[a]), 2) / 12);
        }
    });
    const double total = std::accumulate(law.weights.begin(), law.weights.end(), 0.0);
    for (double& weight : law.weights) weight /= total;
    return law;
}

}  // namespace driftback
