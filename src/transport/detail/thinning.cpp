#include "transport/detail/thinning.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace driftback::detail {
namespace {

/// Rooted trees of arcs. Columns are numbered after rows.
class Forest {
public:
    Forest(const Network& network, Plan& plan)
        : network_(network),
          plan_(plan),
          ties_(network.rows() + network.columns()),
          seen_(ties_.size(), -1) {}

    /// If the arc closes a cycle, one arc of that is emptied and left out.
    void add(int arc) {
        const std::array ends = {plan_.arcs[arc].i, network_.rows() + plan_.arcs[arc].j};
        const double cost = network_.cost_of(plan_.arcs[arc]);
        const int top = meeting(ends, arc);
        if (top < 0) return hang(ends[0], {ends[1], arc, cost}, -1);

        // More flow on the new arc means less on the first, third and so on of the way up from either end.
        const auto around = [&](const auto& visit) {
            for (const int side : {0, 1}) {
                double sign = -1;
                for (int node = ends[side]; node != top; node = ties_[node].parent, sign = -sign)
                    visit(side, node, sign);
            }
        };
        double gain = cost;
        around([&](int, int node, double sign) { gain += sign * ties_[node].cost; });
        const double way = gain < 0 ? 1 : -1;
        double amount = way < 0 ? plan_.flow[arc] : INFINITY;
        int cut = -1;
        int cut_side = 0;
        around([&](int side, int node, double sign) {
            if (sign == way || plan_.flow[ties_[node].arc] >= amount) return;
            amount = plan_.flow[ties_[node].arc];
            cut = node;
            cut_side = side;
        });
        around([&](int, int node, double sign) { plan_.flow[ties_[node].arc] += way * sign * amount; });
        plan_.flow[arc] += way * amount;
        if (cut >= 0) hang(ends[cut_side], {ends[1 - cut_side], arc, cost}, cut);
    }

private:
    struct Tie {
        int parent = -1;
        int arc = -1;
        double cost = 0;
    };

    /// The lowest ancestor of both, or −1. They climb in turn, so a short cycle in a deep tree is quick.
    int meeting(std::array<int, 2> nodes, int mark) {
        while (nodes[0] >= 0 || nodes[1] >= 0) {
            for (int& node : nodes) {
                if (node < 0) continue;
                if (std::exchange(seen_[node], mark) == mark) return node;
                node = ties_[node].parent;
            }
        }
        return -1;
    }

    /// Gives a node a new parent, and turns the way above it round, up to the root or the tie of `cut`.
    void hang(int node, Tie tie, int cut) {
        while (node >= 0) {
            const Tie old = std::exchange(ties_[node], tie);
            tie = {node, old.arc, old.cost};
            node = node == cut ? -1 : old.parent;
        }
    }

    const Network& network_;
    Plan& plan_;
    std::vector<Tie> ties_;
    std::vector<int> seen_;
};

}  // namespace

bool is_sharp(const Network& network, const Plan& plan) {
    double arcs = 0;
    for (std::size_t a = 0; a < plan.arcs.size(); ++a)
        arcs += std::min(1.0, plan.flow[a] / (faint_share * network.capacity(plan.arcs[a])));
    return arcs < 2.0 * (network.rows() + network.columns());
}

Plan thinned(const Network& network, Plan plan, double share) {
    Forest forest(network, plan);
    for (int a = 0; a < std::ssize(plan.arcs); ++a) {
        if (plan.flow[a] < share * network.capacity(plan.arcs[a])) forest.add(a);
    }
    Plan kept;
    for (std::size_t a = 0; a < plan.arcs.size(); ++a) {
        if (plan.flow[a] <= 0) continue;
        kept.arcs.push_back(plan.arcs[a]);
        kept.flow.push_back(plan.flow[a]);
    }
    return kept;
}

}  // namespace driftback::detail
