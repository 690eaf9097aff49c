#include "grid/refinement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "grid/convergence.hpp"
#include "grid/pass.hpp"

namespace driftback {
namespace {

constexpr int most_boxes = 16;
constexpr int most_vain_boxes = 8;

/// Along each axis, in one, two and three dimensions.
constexpr std::array first_cells = {64, 32, 16};
constexpr std::array fewest_reported = {512, 128, 64};
constexpr std::array fewest_for_a_score = {2048, 256, 64};
/// Of the reported pass, in cells times steps. On a line, coefficients that depend on time cost four times as
/// much.
constexpr std::array most_work = {1.2e7, 1.2e7, 2e7};

std::vector<int> scaled(std::vector<int> shape, double factor) {
    for (int& cells : shape) cells = static_cast<int>(std::ceil(cells * factor));
    return shape;
}

/// A figure's values on the finest levels that all have it.
std::vector<double> history_of(const std::vector<const Solution*>& levels, int k) {
    std::vector<double> values;
    for (const Solution* level : levels) {
        if (!level->figures.empty() && level->figures[k].exists()) {
            values.push_back(level->figures[k].value);
        } else {
            values.clear();
        }
    }
    return values;
}

std::vector<const Solution*> pointers_to(const std::vector<Solution>& levels) {
    std::vector<const Solution*> pointers(levels.size());
    std::ranges::transform(levels, pointers.begin(), [](const Solution& level) { return &level; });
    return pointers;
}

bool belongs_to_box(const Figure& figure) {
    return figure.scale > 0 && figure.truncation() > (figure.diverges ? 1e-3 : 0.03) * figure.scale;
}

double negligible_in(const Figure& figure) {
    return std::max(Refinement::target / 10 * figure.scale, 10 * figure.noise);
}

/// Whether a level with twice the cells of the last should meet the target.
bool next_will_do(const std::vector<Solution>& levels) {
    const std::vector<Figure>& figures = levels.back().figures;
    for (int k = 0; k < std::ssize(figures); ++k) {
        const Figure& figure = figures[k];
        if (!figure.exists() || belongs_to_box(figure)) continue;
        const std::vector<double> values = history_of(pointers_to(levels), k);
        const Convergence found = convergence_of(values, negligible_in(figure));
        if (values.size() < 2 ||
            found.error / found.gain > std::max(Refinement::target / 2 * figure.scale, figure.noise))
            return false;
    }
    return !figures.empty();
}

/// With no cells given: the next level, or the reported pass if that is good enough or all that can be
/// afforded.
GridJob refining(const GridProblem& problem, const Grid& box, const std::vector<Solution>& levels) {
    const int d = problem.dimension();
    const std::vector<int> most = problem.task.box.shape();
    if (levels.empty()) {
        std::vector<int> shape;
        for (int a = 0; a < d; ++a) {
            const auto layers = static_cast<int>(std::bit_ceil(2 * box.axes[a].grading.breaks.size()));
            shape.push_back(std::min(std::max(first_cells[d - 1], layers), most[a] / 4));
        }
        return {GridJob::Role::level, shape};
    }
    const Solution& last = levels.back();
    const std::vector<int> shape = scaled(last.shape, 2);
    // The steps grow by about 2^¾ with each level.
    double work_after = static_cast<double>(std::max<Count>(last.steps, 10)) * (problem.task.steps ? 1 : 2.8);
    bool full = false;
    for (int a = 0; a < d; ++a) {
        work_after *= 2 * shape[a];
        full = full || shape[a] >= most[a];
    }
    const bool hopeless = last.figures.empty() && levels.size() >= 3;
    const bool enough =
        std::ranges::min(shape) >= (problem.keeps_score ? fewest_for_a_score : fewest_reported)[d - 1] &&
        (work_after > most_work[d - 1] / (d == 1 && problem.task.timed ? 4 : 1) || hopeless ||
         next_will_do(levels));
    return {levels.size() >= 2 && (enough || full) ? GridJob::Role::reported : GridJob::Role::level, shape};
}

/// The level whose steps are also halved: the coarsest of the last two that is not very coarse.
const Solution& level_for_steps(const std::vector<Solution>& levels) {
    const Solution& coarser = levels[levels.size() - 2];
    return std::ranges::min(coarser.shape) >= 32 || levels.back().shape > scaled(coarser.shape, 2)
               ? coarser
               : levels.back();
}

/// By how many cells each side must move out for the figures to meet what is `allowed` of their scales.
/// `vain` is whether only figures that diverge ask for that.
PerSide demands_of(const Solution& solution, double allowed, bool& vain) {
    PerSide cells{};
    vain = solution.edge_mass < 1e-5;
    for (int k = 0; k < std::ssize(solution.figures); ++k) {
        const Figure& figure = solution.figures[k];
        for (std::size_t a = 0; a < solution.shape.size() && figure.exists() && figure.scale > 0; ++a) {
            for (const int high : {0, 1}) {
                const double excess = figure.tails[a][high] / (allowed * figure.scale);
                if (excess <= 1 || figure.margins[a][high] == 0) continue;
                // In whole units, so that the solvers' noise does not make the box depend on the ranks.
                const double unit = solution.shape[a] / 24.0;
                const double wanted = std::round(figure.margins[a][high] * std::log(5 * excess) / unit);
                cells[a][high] = std::max(cells[a][high], std::clamp(wanted, 2.0, 12.0) * unit);
                vain = vain && figure.diverges;
            }
        }
    }
    return cells;
}

}  // namespace

std::optional<GridJob> Refinement::next(const GridProblem& problem, const Grid& box) const {
    const GridTask& task = problem.task;
    GridJob job{GridJob::Role::reported, task.box.shape()};
    if (!task.cells_given) {
        job = refining(problem, box, levels);
    } else if (levels.size() < 2) {
        const double second = task.doubles_cells() ? 2 : 0.25;
        job = {GridJob::Role::level, scaled(job.shape, levels.empty() ? 0.5 : second)};
    }
    if (job.role == GridJob::Role::level) return job;
    if ((task.steps || task.tolerance) && !shorter_steps)
        return GridJob{GridJob::Role::shorter_steps, level_for_steps(levels).shape};
    if (!reported) return job;
    if (task.backward && !backward) return GridJob{GridJob::Role::backward, job.shape};
    return std::nullopt;
}

std::optional<Grid> Refinement::add_level(const GridProblem& problem, std::optional<BoxChooser>& chooser,
                                          const Grid& grid, Solution solution,
                                          const std::vector<std::vector<double>>& marginals) {
    const GridTask& task = problem.task;
    std::optional<Grid> box;
    if (!box_settled && !solution.figures.empty() && (levels.empty() || !task.cells_given)) {
        // A wider box costs given cells their accuracy, and costs a refinement the levels that it has.
        const double allowed = task.cells_given
                                   ? std::clamp(default_tolerance(task.box.shape()) / 3, 3e-6, 3e-4)
                                   : target / (levels.empty() ? 20 : 4);
        bool vain = false;
        const PerSide cells = demands_of(solution, allowed, vain);
        // Most tails fall ever faster, so the first steps are short.
        box = chooser->widened(grid, cells, std::min(std::pow(1.5, boxes), 30.0));
        // A figure may grow with the box until it is lost in rounding or in ripples.
        const bool lost = vain_boxes > 0 && !box &&
                          ((problem.absorbs() && !solution.figures[FigureIndex::exit_time].exists()) ||
                           std::ranges::any_of(solution.figures, &Figure::diverges));
        vain_boxes = (box && vain) || lost ? vain_boxes + 1 : 0;
        if (vain_boxes == 1) sufficient_box = sides_of(grid);
        if (lost || (box && (boxes >= most_boxes || vain_boxes > most_vain_boxes))) {
            box_settled = true;
            box = vain_boxes > 1 ? std::optional(chooser->between(sufficient_box)) : std::nullopt;
        } else if (!box && task.steady && boxes <= 3) {
            box = chooser->tightened(grid, marginals);
        }
    }
    if (box) {
        ++boxes;
        last_box = sides_of(grid);
        levels.clear();
    } else {
        levels.push_back(std::move(solution));
        std::ranges::sort(levels, {}, &Solution::shape);
    }
    return box;
}

Grid Refinement::retreat(BoxChooser& chooser) {
    box_settled = true;
    return chooser.between(vain_boxes > 0 ? sufficient_box : last_box);
}

std::vector<GridEstimate> Refinement::estimates() const {
    std::vector<const Solution*> all = pointers_to(levels);
    all.push_back(&*reported);
    std::ranges::sort(all, {}, [](const Solution* level) { return level->shape; });
    std::vector<GridEstimate> found;
    for (int k = 0; k < std::ssize(reported->figures); ++k) {
        Figure figure = reported->figures[k];
        GridEstimate& estimate = found.emplace_back(GridEstimate{figure.value, 0, figure.reason});
        if (!figure.exists()) continue;
        const std::vector<double> values = history_of(all, k);
        if (values.size() < 3) {
            const Solution& coarser = *all[all.size() - 1 - values.size()];
            estimate.reason =
                "on a coarser grid " +
                (coarser.figures.empty() ? "no single steady state was found" : coarser.figures[k].reason);
            continue;
        }
        if (k == FigureIndex::escape_rate) {
            figure.tails = levels.back().figures[k].tails;
            figure.diverges = levels.back().figures[k].diverges;
        }
        if (shorter_steps) {
            const Figure& shorter = shorter_steps->figures[k];
            const double longer = level_for_steps(levels).figures[k].value;
            figure.noise += 2 * std::abs(shorter.value - longer);
        }
        const Convergence cells = convergence_of(values, negligible_in(figure));
        estimate.error =
            cells.error + std::abs(values.back() - figure.value) + figure.truncation() + figure.noise;
        // Ripples do not fall with any order. The factor is from degenerate noise, where they last.
        if (k != FigureIndex::exit_time && k != FigureIndex::escape_rate)
            estimate.error += reported->negative_mass / 300 * figure.scale;
        if (k == FigureIndex::backward) {
            estimate.error += std::abs(*backward - figure.value);
            estimate.value = *backward;
        }
        if (belongs_to_box(figure)) {
            estimate.reason =
                "it depends on where the box ends, so it belongs to the box and not to the equation";
            if (k != FigureIndex::escape_rate) estimate.reason += ". It may be infinite";
        } else if (!std::isfinite(estimate.error)) {
            estimate.reason = "its error overflows";
        } else if (!cells.converging) {
            estimate.reason = fmt::format(
                "it is not converging as the cells are halved: the last three grids give {:.6g}, {:.6g} and "
                "{:.6g}",
                values.end()[-3], values.end()[-2], values.back());
        }
    }
    return found;
}

double Refinement::worst_error() const {
    const std::vector<GridEstimate> all = estimates();
    double worst = 0;
    for (std::size_t k = 0; k < all.size(); ++k) {
        const double scale = reported->figures[k].scale;
        if (all[k].reason.empty() && scale > 0) worst = std::max(worst, all[k].error / scale);
    }
    return worst;
}

}  // namespace driftback
