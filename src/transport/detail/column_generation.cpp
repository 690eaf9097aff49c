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

namespace driftback::detail {
namespace {

constexpr int max_rounds = 200;
/// Between pricings the LP is solved only until its gap is this many times smaller than the last one found.
constexpr double gap_cut = 100;
/// A warm start backs off from the boundary by this factor. Less saves a few iterations and then costs
/// dozens.
constexpr double back_off = 300;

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

/// The median over rows of the range of their best reduced costs.
double typical_spread(const Network& network, const Prices& rows) {
    const int last = std::min(Prices::kept, network.columns()) - 1;
    std::vector<double> spreads(network.rows());
    for (int i = 0; i < network.rows(); ++i) spreads[i] = rows.at(i, last).value - rows.at(i, 0).value;
    const auto middle = spreads.begin() + network.rows() / 2;
    std::ranges::nth_element(spreads, middle);
    return *middle;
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

}  // namespace

Solution generate_columns(const Communicator& comm, const Network& network, Plan plan,
                          const std::vector<double>& g, const Goal& goal) {
    const Pricer row_pricer(network.q.points, network.cost);
    const Pricer column_pricer(network.p.points, network.cost);
    Offers offers;
    offers.rows = row_pricer.price(comm, network.p.points, g);
    Solution solution{std::move(plan), {offers.rows.c_transform(), {}}};
    auto& [f_now, g_now] = solution.potentials;
    offers.columns = column_pricer.price(comm, network.q.points, f_now);
    g_now = offers.columns.c_transform();
    solution.lower = std::max(0.0, dual_value(network, f_now, g_now));
    solution.best_g = g_now;
    solution.upper = std::numeric_limits<double>::infinity();
    offer_plan(network, solution.plan, solution);

    const double first_gap = solution.upper - solution.lower;
    const double spread = std::max(typical_spread(network, offers.rows), 1e-3 * first_gap);
    RestrictedLp::Settings settings{
        .box = 100 * std::max(spread, first_gap), .gap = 10 * first_gap, .cost_scale = 100 * spread};
    double target = first_gap / gap_cut;
    std::optional<RestrictedLp> lp;
    for (int round = 0; round < max_rounds; ++round) {
        // Costs are scaled to order 1, so below this the gap is rounding error.
        // A coarse problem of two near copies costs next to nothing, but is only needed to a share of a
        // cell's size.
        const double allowed =
            std::max(goal.tolerance * std::max(solution.lower, goal.certified ? 0 : spread / 100), 4e-15);
        solution.converged = solution.upper - solution.lower <= allowed;
        if (solution.converged) break;
        goal.progress(std::log(first_gap / (solution.upper - solution.lower)) /
                      std::log(first_gap / allowed));

        if (!lp) {
            add_arcs(network, offers, solution.plan);
            lp.emplace(network, solution.plan, solution.potentials, settings);
        }
        // Memory peaks in the solve, and these are made afresh after it.
        solution.plan = {};
        offers = {};
        malloc_trim(0);
        bool moved = false;
        comm.together([&] { moved = lp->solve(target); });
        malloc_trim(0);  // the holes that the solve leaves in the heap are too small for what follows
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
        target = std::max((violated + remaining) / gap_cut, allowed / 4);
        if (!goal.certified && !binds && violated + remaining <= allowed) break;
        // While pricing is clean the same LP goes on, if need be past the goal, so that its plan rounds well.
        if (!binds && violated < std::max(remaining / 10, allowed / 4) && moved &&
            remaining > 1e-4 * allowed) {
            target = std::max({remaining / 1000, violated / 10, std::min(allowed, remaining) / 10});
            continue;
        }
        if (binds) settings.box *= 4;
        settings.gap = back_off * std::max(violated + remaining, allowed / 4);
        lp.reset();
    }
    return solution;
}

}  // namespace driftback::detail
