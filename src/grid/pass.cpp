#include "grid/pass.hpp"

#include <algorithm>
#include <cmath>

#include "formula/calculus.hpp"
#include "grid/cell_values.hpp"
#include "grid/deposit.hpp"
#include "grid/long_time.hpp"

namespace driftback {
namespace {

/// A pass that may move the box judges it by tails that a looser solve would drown. So much of a graded
/// grid is tail that its figures would depend on the ranks.
double most_residual(const GridTask& task, const Grid& grid) {
    const bool chosen =
        std::ranges::any_of(task.box.axes, [](const GridAxis& axis) { return std::isinf(axis.width()); });
    return !task.cells_given || grid.graded() || (chosen && grid.shape() != task.box.shape()) ? 2e-6 : 1e-3;
}

/// A point at the heaviest mode. The box of a steady state need not hold the data.
CellValues steady_start(const Communicator& comm, const Mixture& data, const Grid& grid) {
    const auto mode = std::ranges::max_element(data.weights) - data.weights.begin();
    const IdRange ids = comm.owned(grid.cells());
    Count id = -ids.first;
    for (int a = 0; a < grid.dimension(); ++a)
        id += grid.axes[a].cell_of(data.means[mode][a]) * grid.stride(a);
    CellValues p(ids.count);
    if (id >= 0 && id < ids.count) p[id] = 1 / grid.cell_volume();
    return p;
}

/// It falls from level to level, so that the levels' differences hold the error of the steps.
double step_tolerance(const GridTask& task, const Grid& grid) {
    if (task.steps || task.tolerance) return task.tolerance.value_or(1e-5);
    const double own = default_tolerance(grid.shape());
    const double raised = task.cells_given ? std::max(1.0, 1e-8 / default_tolerance(task.box.shape())) : 1;
    return std::clamp(own * raised, 1e-10, 1e-2);
}

}  // namespace

double default_tolerance(const std::vector<int>& shape) {
    double cube = 1;
    for (const int cells : shape) cube *= std::pow(cells, 3 / static_cast<double>(shape.size()));
    return 200 / cube;
}

CellValues data_density(const Communicator& comm, const GridProblem& problem, const Grid& grid) {
    CellValues p;
    comm.together([&] { p = deposit(problem.data, grid, comm.owned(grid.cells())); });
    make_nonnegative(comm, grid, p, problem.absorbs() ? mass_of(comm, grid, p) : 1);
    return p;
}

GridPass::GridPass(const Communicator& comm, const GridProblem& problem, const Grid& grid, bool backward,
                   bool shorter_steps)
    : comm_(comm),
      problem_(problem),
      grid_(grid),
      backward_(backward),
      fixed_steps_(problem.task.steps),
      tolerance_(step_tolerance(problem.task, grid) / (shorter_steps ? 16 : 1)),
      turns_(problem.time_structure.stops()),
      equation_(
          comm, grid, problem.sde,
          {backward, fixed_steps_ ? std::nullopt : std::optional(tolerance_), problem.task.petsc_options,
           most_residual(problem.task, grid), problem.time_structure.poles}),
      observed_(problem.task.observables.names.size()) {
    if (fixed_steps_ && shorter_steps) *fixed_steps_ *= 2;
    if (!backward) return;
    for (double& time : turns_) time = problem.sde.t_end - time;
    std::ranges::reverse(turns_);
}

double GridPass::norm_of(const CellValues& values) const {
    return distance_between(comm_, grid_, values, CellValues(values.size()));
}

void GridPass::start() {
    const double t_end = problem_.sde.t_end;
    if (backward_) {
        state_ = cell_values(*problem_.task.backward, grid_, comm_.owned(grid_.cells()), t_end);
        if (comm_.any(!std::ranges::all_of(state_, [](double v) { return std::isfinite(v); }))) {
            throw RunError(
                "fokker_planck.backward is not finite in all of the box. Guard it with where(…), or set "
                "fokker_planck.lower and upper");
        }
    } else if (problem_.task.steady) {
        state_ = steady_start(comm_, problem_.data, grid_);
        const std::optional<CellValues> steady = steady_state(comm_, grid_, equation_, state_);
        now_.t = t_end;
        failed_ = !steady;
        if (failed_) return;
        state_ = *steady;
        take_density(1);
    } else {
        state_ = data_density(comm_, problem_, grid_);
        take_density(problem_.absorbs() ? mass_of(comm_, grid_, state_) : 1);
    }
    if (!done()) now_.dt = std::fmin(t_end / 16, 0.03 * norm_of(state_) / norm_of(equation_.rate(state_, 0)));
}

void GridPass::resume(CellValues values, const Progress& progress) {
    state_ = std::move(values);
    now_ = progress;
    if (!backward_) take_density(now_.mass);
}

void GridPass::take_density(double mass) {
    now_.mass = mass;
    density_ = state_;
    negative_mass_ = make_nonnegative(comm_, grid_, density_, mass);
    // Cells that are too coarse make ripples of both signs, which are not mass that has come to the edge.
    const PerSide edges = edge_masses(grid_, marginals_of(comm_, grid_, state_));
    for (int a = 0; a < grid_.dimension() && mass > 0; ++a) {
        for (const int high : {0, 1}) {
            const double held = edges[a][high] - negative_mass_ / 4;
            now_.edges[a][high] = std::max(now_.edges[a][high], held);
            now_.edge_shares[a][high] = std::max(now_.edge_shares[a][high], std::min(held / mass, 1.0));
        }
    }
}

double GridPass::mass_after(double dt, double norm_before) {
    if (!problem_.absorbs()) {
        // The fluxes keep the mass exactly, but the linear solver only to its tolerance.
        const double factor = backward_ ? 1 : 1 / mass_of(comm_, grid_, state_);
        for (double& value : state_) value *= factor;
        return 1;
    }
    const double mass = backward_ ? now_.mass * norm_of(state_) / norm_before
                                  : std::clamp(mass_of(comm_, grid_, state_), 0.0, now_.mass);
    const double log_at_end =
        std::log(mass) + std::log(mass / now_.mass) * (problem_.sde.t_end - now_.t) / dt;
    if (mass >= least_mass || (log_at_end > -600 && negative_mass_ < now_.mass)) return mass;
    std::ranges::fill(state_, 0);
    return 0;
}

double GridPass::step(double stop, std::optional<double> most_change) {
    auto& [t, next_dt, steps, mass, time_inside, edges, edge_shares] = now_;
    if (mass == 0) {
        t = stop;
        return 0;
    }
    const double margin = 1e-13 * problem_.sde.t_end;
    if (const auto turn = std::ranges::upper_bound(turns_, t + margin);
        turn != turns_.end() && *turn < stop - margin)
        stop = *turn;
    if (fixed_steps_) {
        const double h = problem_.sde.t_end / *fixed_steps_;
        const double next = (std::floor(t / h + 1e-6) + 1) * h;
        stop = next < stop - 1e-6 * h ? next : stop;
    }
    // The way to a stop is cut into equal steps, so that none is tiny.
    const double parts = fixed_steps_ ? 1 : std::ceil((stop - t) / next_dt / 1.02);
    const double dt = (stop - t) / std::max(parts, 1.0);
    const CellValues before = most_change ? density_ : CellValues();
    const double norm_before = backward_ ? norm_of(state_) : 0;
    const Kolmogorov::Taken taken = equation_.step(state_, t, dt);
    t = parts <= 1 && taken.dt == dt ? stop : t + taken.dt;
    next_dt = taken.dt == dt && dt < next_dt / 2 ? std::max(next_dt, taken.next_dt) : taken.next_dt;
    ++steps;
    const double left = mass_after(taken.dt, norm_before);
    if (backward_) {
        mass = left;
        return 0;
    }
    // The logarithmic mean is exact for a steady decay.
    time_inside += taken.dt * (left > 0 && left < 0.999 * mass ? (mass - left) / std::log(mass / left)
                                                               : (mass + left) / 2);
    take_density(left);
    if (!most_change) return 0;
    const double change = distance_between(comm_, grid_, density_, before);
    next_dt = std::min(next_dt, taken.dt * *most_change / change);
    return change;
}

double GridPass::average(const CellValues& values) const {
    return integral_of(comm_, grid_, values, state_) / mass_of(comm_, grid_, state_);
}

std::vector<double> GridPass::record() {
    const auto [mean, covariance] = moments_on(comm_, grid_, state_);
    const Units& units = problem_.units;
    std::vector<double> row = {now_.t, now_.mass};
    for (int a = 0; a < grid_.dimension(); ++a) row.push_back(units.shift[a] + units.scale[a] * mean[a]);
    for (int a = 0; a < grid_.dimension(); ++a)
        row.push_back(units.scale[a] * units.scale[a] * std::max(covariance[a][a], 0.0));
    for (std::size_t k = 0; k < observed_.size(); ++k) {
        const Expr& formula = problem_.task.observables.formulas[k];
        if (observed_[k].empty() || contains({&formula, 1}, Expr::clock(Clock::time)))
            observed_[k] = cell_values(formula, grid_, comm_.owned(grid_.cells()), now_.t);
        row.push_back(average(observed_[k]));
    }
    return row;
}

}  // namespace driftback
