#include "grid/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formula/scan.hpp"
#include "grid/cell_values.hpp"
#include "grid/long_time.hpp"
#include "grid/point_formulas.hpp"

namespace driftback {
namespace {

constexpr double slowest_decay = 0.9;  // from band to band, of a tail that is taken to be summable
const char* const no_mass = "no mass is left";

/// Adds what ∫ weight · p would gather beyond each open side, if it went on falling as it does over the last
/// two bands of cells. The factor 2 is for safety.
void add_tails(const Communicator& comm, const Grid& grid, const CellValues& weight, const CellValues& p,
               Figure& figure) {
    const auto band = [&](int a) { return std::max(2, grid.axes[a].cells / 24); };
    std::vector<double> sums(std::size_t{6} * grid.dimension());  // the outer band, the next, their ripples
    grid.for_cells(comm.owned(grid.cells()), [&](Count k, const int* index) {
        for (int a = 0; a < grid.dimension(); ++a) {
            for (const int high : {0, 1}) {
                const int depth = high != 0 ? grid.axes[a].cells - 1 - index[a] : index[a];
                if (depth >= 2 * band(a) || !std::isfinite(weight[k])) continue;
                const double term = std::abs(weight[k]) * p[k] * grid.cell_volume();
                sums[6 * a + 3 * high + depth / band(a)] += term;
                sums[6 * a + 3 * high + 2] += std::max(-term, 0.0);
            }
        }
    });
    comm.reduce(std::span(sums), MPI_SUM);
    for (int a = 0; a < grid.dimension(); ++a) {
        for (const int high : {0, 1}) {
            const double* own = &sums[6 * a + 3 * high];
            // Cells that are too coarse make ripples of both signs, which are not mass that has come there.
            if (grid.axes[a].side(high).kind != Boundary::open || own[0] <= 2 * own[2]) continue;
            const double decay = own[0] < slowest_decay * own[1] ? own[0] / own[1] : slowest_decay;
            figure.tails[a][high] = 2 * own[0] * decay / (1 - decay);
            figure.margins[a][high] = band(a) / -std::log(decay);
            figure.diverges = figure.diverges || (decay == slowest_decay && own[0] > 1e-4 * figure.scale);
        }
    }
}

/// What more cells would not remove from a figure, relative to its spread: the solvers' tolerances, and the
/// depth of a lump that rounding keeps from shrinking.
double noise_of(const GridProblem& problem, const GridPass& pass) {
    double noise =
        problem.task.steady ? 1e-7 : std::max(1e-8, pass.tolerance() / (problem.dimension() == 1 ? 5 : 30));
    for (const GridAxis& axis : pass.grid().axes) {
        for (const int high : {0, 1}) {
            const Lump& lump = axis.grading.lumps[high];
            if (axis.singular(high))
                noise += std::pow(axis.least_lump(high) / lump.depth, 2 / std::max(lump.order, 2.0));
        }
    }
    return noise;
}

class Reader {
public:
    Reader(const Communicator& comm, const GridProblem& problem, GridPass& pass)
        : comm_(comm),
          problem_(problem),
          pass_(pass),
          grid_(pass.grid()),
          index_{grid_.dimension()},
          mass_(pass.progress().mass),
          noise_(noise_of(problem, pass)),
          figures_(index_.observable(problem.task.observables.names.size()),
                   Figure::absent("not asked for")) {}

    std::vector<Figure> figures(bool tries_smaller_box) {
        add_moments();
        const GridTask& task = problem_.task;
        for (std::size_t k = 0; k < task.observables.formulas.size(); ++k)
            figures_[index_.observable(k)] = observed(task.observables.formulas[k]);
        if (task.backward) figures_[FigureIndex::backward] = times_mass(observed(*task.backward));
        figures_[FigureIndex::survival] = {1, 1};
        for (const int k : {FigureIndex::exit_time, FigureIndex::escape_rate})
            figures_[k] = Figure::absent("no path reaches an absorbing wall");
        if (problem_.absorbs()) add_exits(tries_smaller_box);
        return figures_;
    }

private:
    /// Mass that touched an edge earlier was turned back, and may since have gone anywhere.
    void add_history(Figure& figure, double effect) const {
        for (int a = 0; a < grid_.dimension() && !problem_.task.steady; ++a) {
            for (const int high : {0, 1}) {
                const double error = effect * pass_.progress().edge_shares[a][high];
                if (error <= figure.tails[a][high]) continue;
                figure.tails[a][high] = error;
                figure.margins[a][high] = grid_.axes[a].cells / 30.0;
            }
        }
    }

    /// Of the survivors. Its scale is its size, or a tenth of its terms' if those cancel.
    Figure average(CellValues values, double least_spread = 0) const {
        if (mass_ == 0) return Figure::absent(no_mass);
        const auto mean_of = [&](const auto& function) {
            CellValues mapped(values.size());
            std::ranges::transform(values, mapped.begin(), function);
            return integral_of(comm_, grid_, mapped, pass_.values()) / mass_;
        };
        const double mean = pass_.average(values);
        if (!std::isfinite(mean)) return Figure::absent("it is not finite on cells that hold mass");
        const double size = mean_of([](double v) { return std::abs(v); });
        double spread = 2 * mean_of([&](double v) { return std::abs(v - mean); });
        spread = spread > 0 ? spread : least_spread;
        Figure figure{mean, std::max(std::abs(mean), size / 10), noise_ * spread + 1e-13 * size};
        // Ripples can outweigh the density, where the values are huge.
        figure.diverges =
            std::abs(mean - mean_of([](double v) { return v; })) > std::max(figure.scale, size) / 2;
        for (double& value : values) value = (value - mean) / mass_;
        add_tails(comm_, grid_, values, pass_.state(), figure);
        add_history(figure, 2 * spread);
        return figure;
    }

    /// One that is constant in the box may jump beyond it.
    Figure observed(const Expr& formula) const {
        return average(cell_values(formula, grid_, comm_.owned(grid_.cells()), pass_.time()),
                       switches_with_state({&formula, 1}) ? 1 : 0);
    }

    /// The integral, where `figure` is the average.
    Figure times_mass(Figure figure) const {
        if (mass_ == 0) return {0, 1e-9, GridPass::least_mass};
        figure.value *= mass_;
        figure.scale = std::max(figure.scale * mass_, figure.scale * 1e-9);
        figure.noise = figure.noise * mass_ + noise_ * std::abs(figure.value);
        for (auto& sides : figure.tails) sides = {sides[0] * mass_, sides[1] * mass_};
        return figure;
    }

    void add_moments() {
        const int d = grid_.dimension();
        Points x = centres_of(grid_, comm_.owned(grid_.cells()));
        problem_.units.to_user(x);
        for (int a = 0; a < d; ++a) {
            figures_[FigureIndex::mean(a)] = average(x.columns(a, 1));
            for (Count k = 0; k < x.size(); ++k) x[k][a] -= figures_[FigureIndex::mean(a)].value;
        }
        std::vector<double> deviations(d);
        for (int a = 0; a < d; ++a) {
            for (int b = a; b >= 0; --b) {
                CellValues products(x.size());
                for (Count k = 0; k < x.size(); ++k) products[k] = x[k][a] * x[k][b];
                Figure figure = average(products);
                if (b == a) deviations[a] = std::sqrt(figure.value = std::max(figure.value, 0.0));
                figure.scale = deviations[a] * deviations[b];
                figures_[index_.covariance(a, b)] = figures_[index_.covariance(b, a)] = figure;
            }
            // A mean far from zero still matters to a share of the spread.
            Figure& mean = figures_[FigureIndex::mean(a)];
            mean.scale = std::min(mean.scale, 10 * deviations[a]);
        }
    }

    void add_exits(bool tries_smaller_box) {
        const CellValues ones(pass_.state().size(), 1);
        Figure share{1, 1};
        add_history(share, 2);
        figures_[FigureIndex::survival] = times_mass(share);
        Figure& time = figures_[FigureIndex::exit_time];
        Figure& rate = figures_[FigureIndex::escape_rate];
        if (problem_.task.timed) {
            const double inside = pass_.progress().time_inside;
            rate = Figure::absent("the SDE depends on time, so it has no slowest mode");
            time =
                Figure::absent(fmt::format("the SDE depends on time and {:.3g} of the mass has not left, so "
                                           "it is only known to be above {:.4g}",
                                           mass_, inside));
            if (mass_ < 1e-6) time = {inside, inside, noise_ * inside + mass_ * problem_.sde.t_end};
            for (int a = 0; a < grid_.dimension(); ++a) {
                for (const int high : {0, 1})
                    time.tails[a][high] = 2 * inside * pass_.progress().edges[a][high];
            }
            return;
        }
        const Escape escape =
            escape_from(comm_, grid_, pass_.equation(), data_density(comm_, problem_, grid_));
        time = rate =
            Figure::absent("escape is too slow to tell from rounding, or some of the mass never leaves");
        if (!escape.occupation) return;
        const double mean = mass_of(comm_, grid_, *escape.occupation);
        time = {mean, mean, 1e-7 * mean};
        add_tails(comm_, grid_, ones, *escape.occupation, time);
        rate = Figure::absent("no mode decays clearly more slowly than the others");
        if (!escape.rate) return;
        rate = {*escape.rate, *escape.rate, 1e-7 * *escape.rate};
        if (tries_smaller_box) try_smaller_box(rate);
    }

    /// The mode's own tail says little, since the rate weighs it with the left eigenvector, which grows
    /// there.
    void try_smaller_box(Figure& rate) const {
        Grid smaller;
        for (const GridAxis& axis : grid_.axes) smaller.axes.push_back(axis.trimmed((axis.cells + 31) / 32));
        if (smaller.cells() == grid_.cells()) return;
        Kolmogorov equation(comm_, smaller, problem_.sde, {false, {}, problem_.task.petsc_options});
        const Escape other = escape_from(comm_, smaller, equation, data_density(comm_, problem_, smaller));
        rate.tails[0][0] = other.rate ? 3 * std::abs(*other.rate - rate.value) : rate.value;
        rate.diverges = rate.tails[0][0] > 2e-3 * rate.value;
    }

    const Communicator& comm_;
    const GridProblem& problem_;
    GridPass& pass_;
    const Grid& grid_;
    FigureIndex index_;
    double mass_;
    double noise_;
    std::vector<Figure> figures_;
};

}  // namespace

Solution solution_of(const Communicator& comm, const GridProblem& problem, GridPass& pass,
                     bool tries_smaller_box) {
    const Grid& grid = pass.grid();
    Solution solution{grid.shape(), pass.progress().steps};
    if (pass.failed()) return solution;
    solution.figures = Reader(comm, problem, pass).figures(tries_smaller_box);
    solution.mass = mass_of(comm, grid, pass.values());
    const CellValues density = density_of_x(grid, comm.owned(grid.cells()), pass.values());
    solution.min_density = comm.reduced(density.empty() ? HUGE_VAL : std::ranges::min(density), MPI_MIN);
    for (int a = 0; a < grid.dimension(); ++a) {
        solution.min_density /= problem.units.scale[a];
        solution.edge_mass = std::max(solution.edge_mass, std::ranges::max(pass.progress().edges[a]));
    }
    solution.negative_mass = pass.negative_mass();
    solution.unused_options = pass.equation().unused_options();
    return solution;
}

}  // namespace driftback
