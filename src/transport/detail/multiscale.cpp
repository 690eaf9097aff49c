#include "transport/detail/multiscale.hpp"

#include <algorithm>
#include <utility>

#include "transport/detail/pricing.hpp"
#include "transport/detail/thinning.hpp"
#include "transport/kd_tree.hpp"

namespace driftback::detail {
namespace {

constexpr Count cell_size = 4;
constexpr Count coarsest_size = 32;

/// For each cell, its points.
using Members = std::vector<std::vector<int>>;

/// A cloud merged into the cells of a kd-tree.
struct Coarse {
    Cloud cloud;
    Members members;
};

Coarse coarsen(const Cloud& fine, bool merge) {
    const int d = fine.points.dimension;
    Coarse coarse{{Points(0, d), {}}, {}};
    if (!merge) {
        coarse.cloud = fine;
        for (int i = 0; i < fine.points.size(); ++i) coarse.members.push_back({i});
        return coarse;
    }
    const KdTree tree(fine.points, cell_size);
    for (Count leaf = tree.first_leaf(); leaf < tree.nodes(); ++leaf) {
        std::vector<int>& members = coarse.members.emplace_back();
        std::vector<double> centre(d);
        double mass = 0;
        for (Count k = tree.cell(leaf).first; k < tree.cell(leaf).end(); ++k) {
            const int i = members.emplace_back(tree.origin(k));
            mass += fine.weights[i];
            for (int c = 0; c < d; ++c) centre[c] += fine.weights[i] / mass * (fine.points[i][c] - centre[c]);
        }
        coarse.cloud.points.append(centre.data());
        coarse.cloud.weights.push_back(mass);
    }
    return coarse;
}

/// Splits each arc that is not faint among the pairs of its cells' members.
Plan refine(const Network& fine, const Network& coarse, const Members& rows, const Members& columns,
            const Plan& plan) {
    std::vector<std::pair<Arc, double>> entries;
    for (std::size_t a = 0; a < plan.arcs.size(); ++a) {
        if (plan.flow[a] < faint_share * coarse.capacity(plan.arcs[a])) continue;
        const auto [from, to] = plan.arcs[a];
        const double row_mass = coarse.p.weights[from];
        const double column_mass = coarse.q.weights[to];
        for (const int i : rows[from]) {
            for (const int j : columns[to]) {
                const double share = fine.p.weights[i] / row_mass * (fine.q.weights[j] / column_mass);
                entries.push_back({{i, j}, plan.flow[a] * share});
            }
        }
    }
    std::ranges::sort(entries);
    Plan refined;
    for (const auto& [arc, flow] : entries) {
        refined.arcs.push_back(arc);
        refined.flow.push_back(flow);
    }
    return refined;
}

/// The plan that moves mass independently of where it is.
Plan product_plan(const Network& network) {
    Plan plan;
    for (int i = 0; i < network.rows(); ++i) {
        for (int j = 0; j < network.columns(); ++j) {
            plan.arcs.push_back({i, j});
            plan.flow.push_back(network.p.weights[i] * network.q.weights[j]);
        }
    }
    return plan;
}

}  // namespace

Solution solve_multiscale(const Communicator& comm, const Network& network, const Goal& goal) {
    const int larger_side = std::max(network.rows(), network.columns());
    if (larger_side <= coarsest_size || std::min(network.rows(), network.columns()) == 1) {
        return generate_columns(comm, network, product_plan(network), std::vector<double>(network.columns()),
                                goal);
    }
    Coarse p = coarsen(network.p, 2 * network.rows() > larger_side);
    Coarse q = coarsen(network.q, 2 * network.columns() > larger_side);
    // The coarser problem differs from this one by about 1/n, so a sharp plan need be no closer.
    const double tolerance = std::max(goal.tolerance, std::min(1e-3, 20.0 / larger_side));
    const Network coarse{std::move(p.cloud), std::move(q.cloud), network.cost};
    Solution rough =
        solve_multiscale(comm, coarse, {tolerance, false, [&](double share) { goal.progress(share / 8); }});
    // Where many pairs tie, a point's mass is spread over faint arcs, and refining would lose it.
    rough.plan = thinned(coarse, std::move(rough.plan), 10 * faint_share);
    const Prices prices =
        Pricer(coarse.p.points, network.cost).price(comm, network.q.points, rough.potentials.f);
    return generate_columns(
        comm, network, refine(network, coarse, p.members, q.members, rough.plan), prices.c_transform(),
        {goal.tolerance, goal.certified, [&](double share) { goal.progress((1 + 7 * share) / 8); }});
}

}  // namespace driftback::detail
