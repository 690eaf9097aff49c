#include "transport/detail/bounds.hpp"

#include <algorithm>
#include <numeric>

namespace driftback::detail {
namespace {

/// Extended precision keeps the rounding of many subtractions out of the bound.
using Masses = std::vector<long double>;

/// The weights of one side, less what the plan carries from them.
Masses left_over(const std::vector<double>& side_weights, const Plan& plan, int Arc::* side) {
    Masses weights(side_weights.begin(), side_weights.end());
    for (std::size_t a = 0; a < plan.arcs.size(); ++a) weights[plan.arcs[a].*side] -= plan.flow[a];
    return weights;
}

void trim(const std::vector<double>& weights, Plan& plan, int Arc::* side) {
    const Masses rest = left_over(weights, plan, side);
    for (std::size_t a = 0; a < plan.arcs.size(); ++a) {
        const int point = plan.arcs[a].*side;
        if (rest[point] < 0) plan.flow[a] *= weights[point] / (weights[point] - rest[point]);
    }
}

/// The arcs of a spanning forest with the greatest flows (Kruskal). Columns are numbered after rows.
std::vector<int> heaviest_forest(const Network& network, const Plan& plan) {
    std::vector<int> order(plan.arcs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int a, int b) { return plan.flow[a] > plan.flow[b]; });
    std::vector<int> parent(network.rows() + network.columns());
    std::iota(parent.begin(), parent.end(), 0);
    const auto root = [&](int node) {
        while (parent[node] != node) node = parent[node] = parent[parent[node]];
        return node;
    };
    std::vector<int> forest;
    for (const int a : order) {
        const int from = root(plan.arcs[a].i);
        const int to = root(network.rows() + plan.arcs[a].j);
        if (from == to) continue;
        parent[from] = to;
        forest.push_back(a);
    }
    return forest;
}

}  // namespace

double dual_value(const Network& network, const std::vector<double>& f, const std::vector<double>& g) {
    long double sum = 0;
    for (int i = 0; i < network.rows(); ++i) sum += static_cast<long double>(network.p.weights[i]) * f[i];
    for (int j = 0; j < network.columns(); ++j) sum += static_cast<long double>(network.q.weights[j]) * g[j];
    return static_cast<double>(sum);
}

Plan rounded(const Network& network, Plan plan) {
    trim(network.p.weights, plan, &Arc::i);
    trim(network.q.weights, plan, &Arc::j);
    Masses supply = left_over(network.p.weights, plan, &Arc::i);
    Masses demand = left_over(network.q.weights, plan, &Arc::j);
    for (Arc arc{0, 0}; arc.i < network.rows() && arc.j < network.columns();) {
        const long double mass = std::max(0.0L, std::min(supply[arc.i], demand[arc.j]));
        if (mass > 0) {
            plan.arcs.push_back(arc);
            plan.flow.push_back(static_cast<double>(mass));
        }
        supply[arc.i] -= mass;
        demand[arc.j] -= mass;
        ++(supply[arc.i] <= 0 ? arc.i : arc.j);
    }
    return plan;
}

double cost_of(const Network& network, const Plan& plan) {
    long double total = 0;
    for (std::size_t a = 0; a < plan.arcs.size(); ++a) total += plan.flow[a] * network.cost_of(plan.arcs[a]);
    return static_cast<double>(total);
}

Plan repaired(const Network& network, Plan plan) {
    Masses rest = left_over(network.p.weights, plan, &Arc::i);
    for (const long double demand : left_over(network.q.weights, plan, &Arc::j)) rest.push_back(demand);

    // A leaf's only arc is the exclusive or of all that it had, once the others are peeled off.
    std::vector<int> degree(rest.size());
    std::vector<int> arcs(rest.size());
    for (const int a : heaviest_forest(network, plan)) {
        for (const int node : {plan.arcs[a].i, network.rows() + plan.arcs[a].j}) {
            ++degree[node];
            arcs[node] ^= a;
        }
    }
    for (int start = 0; start < static_cast<int>(rest.size()); ++start) {
        for (int leaf = start; degree[leaf] == 1;) {
            const int a = arcs[leaf];
            const int next = leaf == plan.arcs[a].i ? network.rows() + plan.arcs[a].j : plan.arcs[a].i;
            plan.flow[a] = std::max(0.0L, plan.flow[a] + rest[leaf]);
            rest[next] -= rest[leaf];
            degree[leaf] = 0;
            --degree[next];
            arcs[next] ^= a;
            leaf = next;
        }
    }
    return plan;
}

}  // namespace driftback::detail
