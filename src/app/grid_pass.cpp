#include "app/grid_pass.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formula/calculus.hpp"
#include "grid/deposit.hpp"
#include "grid/long_time.hpp"
#include "grid/point_formulas.hpp"
#include "measure/moments.hpp"
#include "model/time_structure.hpp"

namespace driftback {
namespace {

/// By default the error of the steps falls with that of the cells.
SolverSettings solver_settings(const GridSettings& settings, const Grid& grid, int coarseness,
                               bool backward) {
    const double cells = std::pow(static_cast<double>(grid.cells()), 1.0 / grid.dimension());
    const double tolerance = settings.tolerance ? *settings.tolerance * std::pow(coarseness, 3)
                                                : std::clamp(200 / std::pow(cells, 3), 1e-8, 1e-2);
    return {backward, settings.steps ? std::nullopt : std::optional(tolerance), settings.petsc_options};
}

Json number_or(double value, const char* reason) {
    return std::isfinite(value) ? Json(value) : Json(reason);
}

}  // namespace

GridPass::GridPass(const Communicator& comm, const Problem& problem, const Grid& grid, int coarseness,
                   bool backward)
    : comm_(comm),
      problem_(problem),
      settings_(*problem.grid),
      grid_(grid),
      backward_(backward),
      equation_(comm, grid, problem.sde, solver_settings(settings_, grid, coarseness, backward)),
      observed_(settings_.observables.names.size()),
      edges_(grid.dimension()) {
    if (settings_.steps) fixed_steps_ = static_cast<int>(ceil_div(*settings_.steps, coarseness));
    turns_ = TimeStructure::of(coefficients_of(problem.sde), problem.sde.t_end, problem.data.law).stops();
    if (!backward) return;
    for (double& time : turns_) time = problem.sde.t_end - time;
    std::ranges::reverse(turns_);
}

CellValues GridPass::data_density() const {
    CellValues p;
    comm_.together([&] { p = deposit(problem_.data.law, grid_, comm_.owned(grid_.cells())); });
    make_nonnegative(comm_, grid_, p, problem_.domain.absorbs() ? mass_of(comm_, grid_, p) : 1);
    return p;
}

void GridPass::start() {
    if (backward_) {
        state_ = cell_values(*settings_.backward, grid_, comm_.owned(grid_.cells()), problem_.sde.t_end);
        if (comm_.any(!std::ranges::all_of(state_, [](double v) { return std::isfinite(v); }))) {
            throw RunError(
                "fokker_planck.backward is not finite in all of the box. Guard it with where(…), or set "
                "fokker_planck.lower and upper");
        }
    } else {
        state_ = data_density();
        if (settings_.steady) return start_steady();
        take_density(problem_.domain.absorbs() ? mass_of(comm_, grid_, state_) : 1);
    }
    const CellValues zero(state_.size());
    const double pace = distance_between(comm_, grid_, equation_.rate(state_, 0), zero) /
                        distance_between(comm_, grid_, state_, zero);
    dt_ = std::fmin(problem_.sde.t_end / 16, 0.03 / pace);
}

void GridPass::start_steady() {
    const std::optional<CellValues> from_data = steady_state(comm_, grid_, equation_, state_);
    const auto from_flat =
        from_data ? steady_state(comm_, grid_, equation_,
                                 CellValues(state_.size(),
                                            1 / (grid_.cell_volume() * static_cast<double>(grid_.cells()))))
                  : std::nullopt;
    if (!from_flat || distance_between(comm_, grid_, *from_data, *from_flat) > 1e-4) {
        throw RunError(
            "fokker_planck: no single steady state was found. The SDE may have several, or barriers so high "
            "that crossings are "
            "lost in rounding, or the cells may be too coarse for it");
    }
    state_ = *from_data;
    take_density(1);
    t_ = problem_.sde.t_end;
}

void GridPass::resume(CellValues values, const Json& cursor) {
    state_ = std::move(values);
    t_ = cursor.at("t");
    dt_ = cursor.at("dt");
    steps_ = cursor.at("steps");
    time_inside_ = cursor.at("time_inside");
    edges_ = cursor.at("edges");
    if (!backward_) take_density(cursor.at("mass"));
}

Json GridPass::cursor() const {
    return {{"t", t_},        {"dt", dt_}, {"steps", steps_}, {"mass", mass_}, {"time_inside", time_inside_},
            {"edges", edges_}};
}

void GridPass::take_density(double mass) {
    mass_ = mass;
    density_ = state_;
    negative_mass_ = make_nonnegative(comm_, grid_, density_, mass);
    // Cells that are too coarse make ripples of both signs, which are not mass that has come to the edge.
    const Edges now = edges_of(grid_, marginals_of(comm_, grid_, state_));
    for (int a = 0; a < grid_.dimension(); ++a) {
        for (const int high : {0, 1})
            edges_[a][high] = std::max(edges_[a][high], now[a][high] - negative_mass_ / 4);
    }
}

double GridPass::step(double stop, std::optional<double> most_change) {
    const double margin = 1e-13 * problem_.sde.t_end;
    if (const auto turn = std::ranges::upper_bound(turns_, t_ + margin);
        turn != turns_.end() && *turn < stop - margin)
        stop = *turn;
    if (fixed_steps_) {
        const double h = problem_.sde.t_end / *fixed_steps_;
        const double next = (std::floor(t_ / h + 1e-6) + 1) * h;
        stop = next < stop - 1e-6 * h ? next : stop;
    }
    // The way to a stop is cut into equal steps, so that none is tiny.
    const double parts = fixed_steps_ ? 1 : std::ceil((stop - t_) / dt_ / 1.02);
    const double dt = (stop - t_) / std::max(parts, 1.0);
    const CellValues before = most_change ? density_ : CellValues();
    const Kolmogorov::Taken taken = equation_.step(state_, t_, dt);
    t_ = parts <= 1 && taken.dt == dt ? stop : t_ + taken.dt;
    dt_ = taken.dt == dt && dt < dt_ / 2 ? std::max(dt_, taken.next_dt) : taken.next_dt;
    ++steps_;
    if (backward_) return 0;

    const double mass = problem_.domain.absorbs() ? std::clamp(mass_of(comm_, grid_, state_), 0.0, mass_) : 1;
    if (!problem_.domain.absorbs()) {
        // The fluxes keep the mass exactly, but the linear solver only to its tolerance.
        const double factor = 1 / mass_of(comm_, grid_, state_);
        for (double& value : state_) value *= factor;
    }
    // The logarithmic mean is exact for a steady decay.
    time_inside_ += taken.dt * (mass > 0 && mass < 0.999 * mass_ ? (mass_ - mass) / std::log(mass_ / mass)
                                                                 : (mass_ + mass) / 2);
    take_density(mass);
    if (!most_change) return 0;
    const double change = distance_between(comm_, grid_, density_, before);
    dt_ = std::min(dt_, taken.dt * *most_change / change);
    return change;
}

std::vector<double> GridPass::observables() {
    std::vector<double> means;
    for (std::size_t k = 0; k < observed_.size(); ++k) {
        const Expr& formula = settings_.observables.formulas[k];
        if (observed_[k].empty() || contains({&formula, 1}, Expr::clock(Clock::time)))
            observed_[k] = cell_values(formula, grid_, comm_.owned(grid_.cells()), t_);
        means.push_back(integral_of(comm_, grid_, observed_[k], values()) / mass_);
    }
    return means;
}

std::vector<double> GridPass::record() {
    const auto [mean, covariance] = moments_on(comm_, grid_, values());
    const Units& units = problem_.data.units;
    std::vector<double> row = {t_, mass_};
    for (int a = 0; a < grid_.dimension(); ++a) row.push_back(units.shift[a] + units.scale[a] * mean[a]);
    for (int a = 0; a < grid_.dimension(); ++a)
        row.push_back(units.scale[a] * units.scale[a] * covariance[a][a]);
    std::ranges::copy(observables(), std::back_inserter(row));
    return row;
}

Json GridPass::figures() {
    if (backward_) return {{"backward", integral_of(comm_, grid_, values(), data_density())}};
    const Units& units = problem_.data.units;
    double least = values().empty() ? INFINITY : std::ranges::min(values());
    double edge = 0;
    for (int a = 0; a < grid_.dimension(); ++a) {
        least /= units.scale[a];
        edge = std::max({edge, edges_[a][0], edges_[a][1]});
    }
    Json figures = {{"steps", steps_},
                    {"mass", mass_of(comm_, grid_, values())},
                    {"min_density", comm_.reduced(least, MPI_MIN)},
                    {"negative_mass", negative_mass_},
                    {"edge_mass", edge},
                    {"observables", Json::array()}};
    const char* const gone = "no mass is left";
    const GridMoments on_grid = moments_on(comm_, grid_, values());
    const Moments moments = Moments{on_grid.mean, on_grid.covariance, {}, {}}.in(units);
    figures["mean"] = mass_ > 0 ? Json(moments.mean) : Json(gone);
    figures["covariance"] = mass_ > 0 ? json_of(moments.covariance) : Json(gone);
    for (const double mean : observables())
        figures["observables"].push_back(
            number_or(mean, mass_ > 0 ? "it is not finite on cells that hold mass" : gone));
    if (problem_.domain.absorbs()) add_exit_figures(figures);
    figures["unused_options"] = equation_.unused_options();
    return figures;
}

void GridPass::add_exit_figures(Json& figures) {
    figures["survival"] = mass_;
    if (settings_.timed) {
        figures["exit_time"] = mass_ < 1e-6
                                   ? Json(time_inside_)
                                   : Json(fmt::format("the SDE depends on time and {:.3g} of the mass has "
                                                      "not left, so it is only known to be above {:.4g}",
                                                      mass_, time_inside_));
        figures["escape_rate"] = "the SDE depends on time, so it has no slowest mode";
        return;
    }
    const std::optional<SlowestMode> mode = slowest_mode(comm_, grid_, equation_, data_density());
    figures["exit_time"] = figures["escape_rate"] =
        "escape is too slow to tell from rounding, or some of the mass never leaves";
    if (!mode) return;
    const double time = mass_of(comm_, grid_, mode->occupation);
    for (const auto& [lower, upper] : edges_of(grid_, marginals_of(comm_, grid_, mode->occupation))) {
        if (std::max(lower, upper) < 1e-5 * time) continue;
        figures["exit_time"] = figures["escape_rate"] =
            "after T the mass reaches the edge of the box; it may be infinite, or a wider box may hold it";
        return;
    }
    figures["exit_time"] = time;
    figures["escape_rate"] =
        mode->rate ? Json(*mode->rate) : Json("no mode decays clearly more slowly than the others");
}

}  // namespace driftback
