#pragma once

#include "grid/box.hpp"
#include "grid/solution.hpp"

namespace driftback {

/// A pass that is still to be made.
struct GridJob {
    enum class Role {
        level,          // a coarser grid, for the errors and to try the box
        shorter_steps,  // one of those again, if the deck fixes the steps
        reported,       // gives the values, the snapshots, the series and the score
        backward,
    };

    Role role;
    std::vector<int> shape;
};

/// A figure with all of its error, or the reason why it is withheld.
struct GridEstimate {
    double value = 0;
    double error = 0;
    std::string reason = {};
};

/// The passes of a solve and what they found. It does not communicate.
struct Refinement {
    /// The error that a refinement aims at, relative to a figure's scale.
    static constexpr double target = 1e-4;

    std::vector<Solution> levels;  // in the present box, from the coarsest
    std::optional<Solution> shorter_steps;
    std::optional<Solution> reported;
    std::optional<double> backward;

    int boxes = 1;  // tried so far
    bool box_settled = false;
    std::vector<Interval> last_box;
    /// The box that was enough but for figures that diverge, and how many wider ones were no better.
    std::vector<Interval> sufficient_box;
    int vain_boxes = 0;

    /// None at the end.
    std::optional<GridJob> next(const GridProblem& problem, const Grid& box) const;

    /// Takes a level. If its figures call for another box, returns that and forgets all levels. There
    /// need be no chooser once the box is settled.
    std::optional<Grid> add_level(const GridProblem& problem, std::optional<BoxChooser>& chooser,
                                  const Grid& grid, Solution solution,
                                  const std::vector<std::vector<double>>& marginals);
    /// For a level that failed: the box before this one, which is then kept.
    bool can_retreat() const { return !box_settled && !last_box.empty() && levels.empty(); }
    Grid retreat(BoxChooser& chooser);

    /// At the end, in the order of FigureIndex.
    std::vector<GridEstimate> estimates() const;
    /// The largest error of those, relative to its scale.
    double worst_error() const;
};

}  // namespace driftback
