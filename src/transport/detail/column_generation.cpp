#include "transport/detail/column_generation.hpp"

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
/// Between pricings the LP is solved only until its gap is this many times smaller than the last one found. A
/// warm start backs off from the boundary by the same factor.
constexpr double gap_cut = 30;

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

}  // namespace

Solution generate_columns(const Communicator& comm, const Network& network, Plan plan,
                          const std::vector<double>& g, double tolerance) {
    const Pricer row_pricer(network.q.points, network.cost);
    const Pricer column_pricer(network.p.points, network.cost);
    Offers offers;
    offers.rows = row_pricer.price(comm, network.p.points, g);
    Solution solution{std::move(plan), {offers.rows.c_transform(), {}}};
    auto& [f_now, g_now] = solution.potentials;
    offers.columns = column_pricer.price(comm, network.q.points, f_now);
    g_now = offers.columns.c_transform();
    solution.lower = std::max(0.0, dual_value(network, f_now, g_now));
    solution.upper = rounded_cost(network, solution.plan);

    const double first_gap = solution.upper - solution.lower;
    const double spread = std::max(typical_spread(network, offers.rows), 1e-3 * first_gap);
    RestrictedLp::Settings settings{
        .box = 100 * std::max(spread, first_gap), .gap = 3 * first_gap, .cost_scale = 30 * spread};
    double target = first_gap / gap_cut;
    std::optional<RestrictedLp> lp;
    for (int round = 0; round < max_rounds; ++round) {
        // Costs are scaled to order 1, so below this the gap is rounding error.
        const double allowed = std::max(tolerance * solution.lower, 4e-15);
        solution.converged = solution.upper - solution.lower <= allowed;
        if (solution.converged) break;

        if (!lp) {
            add_arcs(network, offers, solution.plan);
            lp.emplace(network, solution.plan, solution.potentials, settings);
        }
        comm.together([&] { lp->solve(std::max(target, allowed / 4)); });
        solution.plan = lp->plan();
        solution.potentials = lp->potentials();
        offers = {row_pricer.price(comm, network.p.points, g_now),
                  column_pricer.price(comm, network.q.points, f_now)};
        solution.lower = std::max(solution.lower, dual_value(network, offers.rows.c_transform(), g_now));
        solution.upper = std::min({solution.upper, rounded_cost(network, solution.plan),
                                   rounded_cost(network, repaired(network, lp->support()))});

        const double violated = violation(network.p.weights, f_now, offers.rows) +
                                violation(network.q.weights, g_now, offers.columns);
        const double remaining = lp->complementarity();
        const bool binds = lp->box_binds();
        target = (violated + remaining) / gap_cut;
        if (!binds && violated < remaining / 100 && remaining > allowed / 4) {
            target = remaining / 1000;  // pricing is clean: go on with the same LP
            continue;
        }
        if (binds) settings.box *= 4;
        settings.gap = gap_cut * std::max(violated + remaining, allowed / 4);
        lp.reset();
    }
    return solution;
}

}  // namespace driftback::detail
