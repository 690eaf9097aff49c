#include "transport/detail/column_generation.hpp"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "transport/detail/bounds.hpp"
#include "transport/detail/pricing.hpp"
#include "transport/detail/restricted_lp.hpp"
#include "transport/detail/thinning.hpp"

namespace driftback::detail {
namespace {

constexpr int max_rounds = 200;
/// Between pricings the LP is solved only until its gap is this many times smaller than the last one found.
constexpr double gap_cut = 100;
/// A warm start backs off from the boundary by this factor. Less saves a few iterations and then costs
/// dozens.
constexpr double back_off = 300;
/// Costs are scaled to order 1, so below this a gap is rounding error.
constexpr double least_gap = 4e-15;
/// Past this many arcs for each point, the faint ones are thinned before more are added.
constexpr double crowded = 6;
/// A plan that is not sharp at this relative gap has ties.
constexpr double tie_tolerance = 1e-9;

/// The best arcs of every row and column.
struct Offers {
    Prices rows;
    Prices columns;
};

/// Adds the offered arcs to the plan, with no flow, whether or not they are violated.
void add_arcs(const Network& network, const Offers& offers, Plan& plan) {
    std::vector<Arc> arcs = plan.arcs;
    for (int place = 0; place < Prices::kept; ++place) {
        for (int i = 0; i < network.rows() && place < network.columns(); ++i) {
            arcs.push_back({i, static_cast<int>(offers.rows.at(i, place).index)});
        }
        for (int j = 0; j < network.columns() && place < network.rows(); ++j) {
            arcs.push_back({static_cast<int>(offers.columns.at(j, place).index), j});
        }
    }
    std::ranges::sort(arcs);
    arcs.erase(std::unique(arcs.begin(), arcs.end()), arcs.end());
    std::vector<double> flow(arcs.size());
    for (std::size_t a = 0, old = 0; old < plan.arcs.size(); ++a) {
        if (arcs[a] == plan.arcs[old]) flow[a] = plan.flow[old++];
    }
    plan = {std::move(arcs), std::move(flow)};
}

/// For each row, then each column, the range of its best reduced costs.
std::vector<double> spreads_of(const Network& network, const Offers& offers) {
    std::vector<double> spreads;
    const auto add = [&](const Prices& prices, int points, int partners) {
        const int last = std::min(Prices::kept, partners) - 1;
        for (int i = 0; i < points; ++i) spreads.push_back(prices.at(i, last).value - prices.at(i, 0).value);
    };
    add(offers.rows, network.rows(), network.columns());
    add(offers.columns, network.columns(), network.rows());
    return spreads;
}

double median(std::vector<double> values) {
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle);
    return *middle;
}

/// Costs differ far more between neighbours in a heavy tail than in the bulk. A barrier that is higher there
/// lets both converge together. It follows the root of the spread: the spread itself stalls the solver.
RestrictedLp::Settings settings_for(std::vector<double> spreads, double box, double gap) {
    const double typical = std::max(median(spreads), 1e-5 * gap);
    for (double& spread : spreads) spread = std::sqrt(std::max(1.0, spread / typical));
    return {.box = box, .gap = gap, .cost_scale = 100 * typical, .stretch = std::move(spreads)};
}

/// The mass-weighted amount by which a potential exceeds its c-transform.
double violation(const std::vector<double>& weights, const std::vector<double>& potential,
                 const Prices& prices) {
    double sum = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
        sum += weights[i] * std::max(0.0, potential[i] - prices.at(static_cast<Count>(i), 0).value);
    }
    return sum;
}

void offer_plan(const Network& network, const Plan& plan, Solution& solution) {
    Plan feasible = rounded(network, plan);
    const double cost = cost_of(network, feasible);
    if (cost >= solution.upper) return;
    solution.upper = cost;
    solution.best_plan = std::move(feasible);
}

/// With the bounds that they prove. The potentials must be feasible.
Solution starting_at(const Network& network, Plan plan, Potentials potentials) {
    Solution solution{std::move(plan), std::move(potentials)};
    solution.lower = std::max(0.0, dual_value(network, solution.potentials.f, solution.potentials.g));
    solution.best_g = solution.potentials.g;
    solution.upper = std::numeric_limits<double>::infinity();
    offer_plan(network, solution.plan, solution);
    return solution;
}

/// A small problem would spend more time on getting its pages back than the memory is worth.
void trim_heap(const Network& network) {
    if (network.rows() + network.columns() > 8192) malloc_trim(0);
}

bool is_crowded(const Network& network, const Plan& plan) {
    return static_cast<double>(plan.arcs.size()) > crowded * (network.rows() + network.columns());
}

}  // namespace

Solution generate_columns(const Communicator& comm, const Network& network, Plan plan,
                          const std::vector<double>& g, const Goal& goal) {
    const Pricer row_pricer(network.q.points, network.cost);
    const Pricer column_pricer(network.p.points, network.cost);
    Offers offers;
    offers.rows = row_pricer.price(comm, network.p.points, g);
    std::vector<double> f = offers.rows.c_transform();
    offers.columns = column_pricer.price(comm, network.q.points, f);
    Solution solution = starting_at(network, std::move(plan), {std::move(f), offers.columns.c_transform()});
    auto& [f_now, g_now] = solution.potentials;

    const double first_gap = solution.upper - solution.lower;
    const double spread = std::max(median(spreads_of(network, offers)), 1e-3 * first_gap);
    double box = 100 * std::max(spread, first_gap);
    double start_gap = 10 * first_gap;
    double tolerance = goal.tolerance;
    double thinned_at = INFINITY;
    double target = first_gap / gap_cut;
    std::optional<RestrictedLp> lp;
    for (int round = 0; round < max_rounds; ++round) {
        // A coarse problem of two near copies costs next to nothing, but is only needed to a share of a
        // cell's size.
        const double size = std::max(solution.lower, goal.certified ? 0 : spread / 100);
        double allowed = std::max(tolerance * size, least_gap);
        solution.converged = solution.upper - solution.lower <= allowed;
        if (solution.converged) break;
        goal.progress(std::log(first_gap / (solution.upper - solution.lower)) /
                      std::log(first_gap / allowed));

        if (!lp) {
            add_arcs(network, offers, solution.plan);
            lp.emplace(network, solution.plan, solution.potentials,
                       settings_for(spreads_of(network, offers), box, start_gap));
        }
        // Memory peaks in the solve, and these are made afresh after it.
        solution.plan = {};
        offers = {};
        trim_heap(network);
        bool moved = false;
        comm.together([&] { moved = lp->solve(target); });
        trim_heap(network);  // the holes that the solve leaves in the heap are too small for what follows
        solution.plan = lp->plan();
        solution.potentials = lp->potentials();
        offers = {row_pricer.price(comm, network.p.points, g_now),
                  column_pricer.price(comm, network.q.points, f_now)};
        if (const double lower = dual_value(network, offers.rows.c_transform(), g_now);
            lower > solution.lower) {
            solution.lower = lower;
            solution.best_g = g_now;
        }
        if (goal.certified) offer_plan(network, solution.plan, solution);
        if (goal.certified) offer_plan(network, repaired(network, lp->support()), solution);

        const double violated = violation(network.p.weights, f_now, offers.rows) +
                                violation(network.q.weights, g_now, offers.columns);
        const double remaining = lp->complementarity();
        const bool binds = lp->box_binds();
        const double gap = violated + remaining;
        if (!goal.certified && !binds && gap <= allowed) {
            // A few far points can make up nearly all of the cost, and leave the pairs of the rest undecided.
            if (tolerance < tie_tolerance || gap < least_gap || is_sharp(network, solution.plan)) break;
            allowed = gap / 10;
            tolerance = allowed / size;
        }
        target = std::max(gap / gap_cut, allowed / 4);
        // While pricing is clean the same LP goes on, if need be past the goal, so that its plan rounds well.
        if (!binds && violated < std::max(remaining / 10, allowed / 4) && moved &&
            remaining > 1e-4 * allowed) {
            target = std::max({remaining / 1000, violated / 10, std::min(allowed, remaining) / 10});
            continue;
        }
        if (binds) box *= 4;
        start_gap = back_off * std::max(gap, allowed / 4);
        lp.reset();
        // Arcs are dropped only after progress, so that the same ones cannot come and go for ever.
        if (!binds && gap < thinned_at / 2 && is_crowded(network, solution.plan)) {
            solution.plan = thinned(network, std::move(solution.plan), faint_share);
            thinned_at = gap;
        }
    }
    return solution;
}

}  // namespace driftback::detail
