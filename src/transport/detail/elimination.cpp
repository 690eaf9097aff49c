#include "transport/detail/elimination.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "core/backend.hpp"

namespace driftback::detail {
namespace {

/// A link with less than this share of a node's weight passes its weight on, but takes no part in a solve.
constexpr double negligible_link = 1e-2;

/// Every other one, then every other of the rest, and so on: the graph thins evenly.
std::vector<int> by_halving(const std::vector<int>& nodes) {
    std::vector<int> ordered;
    for (std::size_t stride = 1; stride <= nodes.size(); stride *= 2) {
        for (std::size_t k = stride - 1; k < nodes.size(); k += 2 * stride) ordered.push_back(nodes[k]);
    }
    return ordered;
}

struct Link {
    int node;
    double weight;
};

/// The edges that elimination has made, each listed under its earlier node.
class Fill {
public:
    void reset(std::size_t nodes) {
        entries_.clear();
        first_.assign(nodes, -1);
        slots_.assign(nodes, -1);
    }

    void add(int a, int b, double weight) {
        const int earlier = std::min(a, b);
        entries_.push_back({std::max(a, b), first_[earlier], weight});
        first_[earlier] = static_cast<int>(entries_.size()) - 1;
    }

    /// Adds the node's edges to `links`, merging those that lead to the same node.
    void gather(int node, std::vector<Link>& links) {
        for (std::size_t k = 0; k < links.size(); ++k) slots_[links[k].node] = static_cast<int>(k);
        for (int k = first_[node]; k >= 0; k = entries_[k].next) {
            int& slot = slots_[entries_[k].node];
            if (slot < 0) {
                slot = static_cast<int>(links.size());
                links.push_back({entries_[k].node, 0});
            }
            links[slot].weight += entries_[k].weight;
        }
        for (const Link& link : links) slots_[link.node] = -1;
    }

private:
    struct Entry {
        int node;
        int next;
        double weight;
    };
    std::vector<Entry> entries_;
    std::vector<int> first_;
    std::vector<int> slots_;
};

}  // namespace

/// It numbers its nodes in the order of elimination: its rows, its own columns, the shared ones that it
/// touches, and the ground.
struct Elimination::Part {
    struct Share {
        int from;
        int to;
        double part;
    };

    std::vector<int> nodes;  // their numbers in the graph
    int own = 0;
    std::vector<int> shared;  // for the rest, their numbers in the last part
    int first_arc = 0;
    std::vector<int> row_starts = {0};
    std::vector<int> heads;

    std::vector<Share> shares;
    std::vector<double> inverse_pivots;
    std::vector<Share> left_over;  // edges among the shared columns, in the last part's numbers
    std::vector<double> values;
    std::uint64_t random = 0;

    int ground() const { return static_cast<int>(nodes.size()) - 1; }
    int rows() const { return static_cast<int>(row_starts.size()) - 1; }

    void eliminate(int node, std::vector<Link>& links, std::vector<double>& after, Fill& fill) {
        const auto count = static_cast<int>(links.size());
        double total = 0;
        for (const Link& link : links) total += link.weight;
        const double least = total * std::min(negligible_link, 0.5 / count);
        int first = 0;  // of the heavy links
        for (int k = 0; k < count; ++k) {
            std::swap(links[k], links[first]);
            first += links[first].weight < least ? 1 : 0;
        }
        std::sort(links.begin() + first, links.end(),
                  [](const Link& a, const Link& b) { return a.weight < b.weight; });
        after.resize(count + 1);  // the weight of a link and those that follow it
        after[count] = 0;
        for (int k = count - 1; k >= first; --k) after[k] = after[k + 1] + links[k].weight;
        inverse_pivots[node] = 1 / total;
        for (int k = 0; k < count - 1; ++k) {
            const int from = std::max(k + 1, first);
            random = random * 6364136223846793005 + 1442695040888963407;
            const double lot = after[from] * static_cast<double>(random >> 40) * 0x1p-24;
            int partner = from;
            for (int size = count - from; size > 1; size -= size / 2)
                partner += after[partner + size / 2] > lot ? size / 2 : 0;
            fill.add(links[k].node, links[partner].node,
                     links[k].weight * (after[from] * inverse_pivots[node]));
        }
        for (int k = first; k < count; ++k)
            shares.push_back({node, links[k].node, links[k].weight / after[first]});
    }

    /// `fill` holds what earlier parts left for it.
    void factor(const double* arc_weights, const double* ground_weights, Fill& fill) {
        shares.clear();
        left_over.clear();
        inverse_pivots.resize(own);
        std::vector<Link> links;
        std::vector<double> sums;
        for (int node = 0; node < own; ++node) {
            links = {{ground(), ground_weights[nodes[node]]}};
            if (node < rows()) {
                for (int arc = row_starts[node]; arc < row_starts[node + 1]; ++arc)
                    links.push_back({heads[arc], arc_weights[first_arc + arc]});
            } else {
                fill.gather(node, links);
            }
            eliminate(node, links, sums, fill);
        }
        for (int node = own; node < ground(); ++node) {
            links.clear();
            fill.gather(node, links);
            for (const auto& [other, weight] : links)
                left_over.push_back({shared[node - own], shared[other - own], weight});
        }
    }

    void load(const double* in, int count) {
        values.assign(nodes.size(), 0);
        for (int k = 0; k < count; ++k) values[k] = in[nodes[k]];
    }

    void store(double* out) const {
        for (int k = 0; k < own; ++k) out[nodes[k]] = values[k];
    }

    void forward() {
        for (const Share& share : shares) values[share.to] += share.part * values[share.from];
        for (int k = 0; k < own; ++k) values[k] *= inverse_pivots[k];
    }

    void backward() {
        values.back() = 0;
        for (auto share = shares.rbegin(); share != shares.rend(); ++share)
            values[share->from] += share->part * values[share->to];
    }

    /// By differences along the arcs, since a diagonal would lose the light ones beside the heavy.
    void multiply(const double* in, const double* arc_weights, const double* ground_weights) {
        thread_local std::vector<double> x;
        x.resize(nodes.size());
        values.assign(nodes.size(), 0);
        for (int k = 0; k < ground(); ++k) x[k] = in[nodes[k]];
        for (int k = 0; k < own; ++k) values[k] = ground_weights[nodes[k]] * x[k];
        const double* weights = arc_weights + first_arc;
        const double* at = x.data();
        for (int row = 0; row < rows(); ++row) {
            double sum = 0;
            for (int arc = row_starts[row]; arc < row_starts[row + 1]; ++arc) {
                const double flow = weights[arc] * (at[row] - at[heads[arc]]);
                sum += flow;
                values[heads[arc]] -= flow;
            }
            values[row] += sum;
        }
    }
};

Elimination::Elimination(int rows, int nodes, std::span<const Edge> arcs) : nodes_(nodes) {
    // Few parts leave few columns to be shared, and many keep many threads busy.
    const int count = std::clamp(rows / 2048, 1, 16);
    parts_.resize(count + 1);
    std::vector<int> owner(nodes, -1);
    std::size_t arc = 0;
    for (int p = 0; p < count; ++p) {
        Part& part = parts_[p];
        part.first_arc = static_cast<int>(arc);
        const IdRange own = even_part(rows, p, count);
        for (auto row = static_cast<int>(own.first); row < own.end(); ++row) {
            for (; arc < arcs.size() && arcs[arc].tail == row; ++arc) {
                const int head = part.heads.emplace_back(arcs[arc].head);
                owner[head] = owner[head] < 0 || owner[head] == p ? p : count;
            }
            part.nodes.push_back(row);
            part.row_starts.push_back(static_cast<int>(part.heads.size()));
        }
    }
    std::vector<std::vector<int>> columns(count + 1);
    for (int column = rows; column < nodes; ++column)
        columns[owner[column] < 0 ? count : owner[column]].push_back(column);
    std::vector<int> place(nodes + 1);  // of a column in the part that owns it
    for (int p = 0; p <= count; ++p) {
        Part& part = parts_[p];
        for (const int column : by_halving(columns[p])) {
            place[column] = static_cast<int>(part.nodes.size());
            part.nodes.push_back(column);
        }
        part.own = static_cast<int>(part.nodes.size());
    }
    Part& last = parts_.back();
    place[nodes] = last.own;
    last.nodes.push_back(nodes);
    std::vector<int> alias(last.nodes.size());
    for (Part& part : std::span(parts_).first(count)) {
        part.shared = {last.own};
        for (const int head : part.heads) {
            if (owner[head] == count) part.shared.push_back(place[head]);
        }
        std::ranges::sort(part.shared);
        part.shared.erase(std::unique(part.shared.begin(), part.shared.end()), part.shared.end());
        for (const int other : part.shared) {
            alias[other] = static_cast<int>(part.nodes.size());
            part.nodes.push_back(last.nodes[other]);
        }
        for (int& head : part.heads) head = owner[head] == count ? alias[place[head]] : place[head];
    }
}

Elimination::~Elimination() = default;

void Elimination::for_parts(const std::function<void(Part&)>& body) {
    if (parts_.size() == 2) return body(parts_[0]);
    for_each_threaded("elimination", std::ssize(parts_) - 1, [&](Count p) { body(parts_[p]); });
}

void Elimination::collect_shared() {
    for (const Part& part : parts_) {
        for (std::size_t k = 0; k < part.shared.size(); ++k)
            parts_.back().values[part.shared[k]] += part.values[part.own + k];
    }
}

void Elimination::factor(std::span<const double> arc_weights, std::span<const double> ground_weights) {
    arc_weights_ = arc_weights;
    ground_weights_ = ground_weights;
    thread_local Fill fill;
    for_parts([&](Part& part) {
        fill.reset(part.nodes.size());
        part.factor(arc_weights.data(), ground_weights.data(), fill);
    });
    fill.reset(parts_.back().nodes.size());
    for (const Part& part : parts_) {
        for (const auto& [from, to, weight] : part.left_over) fill.add(from, to, weight);
    }
    parts_.back().factor(arc_weights.data(), ground_weights.data(), fill);
}

void Elimination::multiply(const double* in, double* out) {
    for_parts([&](Part& part) {
        part.multiply(in, arc_weights_.data(), ground_weights_.data());
        part.store(out);
    });
    parts_.back().multiply(in, arc_weights_.data(), ground_weights_.data());
    collect_shared();
    parts_.back().store(out);
    out[nodes_] = 0;
}

void Elimination::solve(const double* in, double* out) {
    for_parts([&](Part& part) {
        part.load(in, part.own);
        part.forward();
    });
    Part& last = parts_.back();
    last.load(in, last.own);
    collect_shared();
    last.forward();
    last.backward();
    last.store(out);
    for_parts([&](Part& part) {
        for (std::size_t k = 0; k < part.shared.size(); ++k)
            part.values[part.own + k] = last.values[part.shared[k]];
        part.backward();
        part.store(out);
    });
    out[nodes_] = 0;
}

}  // namespace driftback::detail
