#pragma once

#include <functional>
#include <span>
#include <vector>

namespace driftback::detail {

/// An edge between two nodes. The node numbered one past the last is the ground, whose value is always 0.
struct Edge {
    int tail;
    int head;
};

/// The Laplacian of a bipartite graph with ties to the ground, and an approximate Cholesky factor of it (Kyng
/// and Sachdeva 2016). Eliminating a node joins its neighbours by a random tree with the expected weights,
/// not by a clique, so the factor is about as large as the graph in any dimension.
///
/// The graph is cut into parts that fit in cache, which threads take apart from each other. The cut does not
/// depend on the threads, so neither do the bits. Every vector has an entry for the ground.
class Elimination {
public:
    /// The first `rows` nodes are one side. `arcs` go from those to the others, sorted by their tails. Nodes
    /// with nearby numbers on each side should lie near each other.
    Elimination(int rows, int nodes, std::span<const Edge> arcs);
    ~Elimination();

    /// The weights must last until they are set again.
    void factor(std::span<const double> arc_weights, std::span<const double> ground_weights);
    void multiply(const double* in, double* out);
    void solve(const double* in, double* out);

private:
    struct Part;
    void for_parts(const std::function<void(Part&)>& body);
    void collect_shared();

    int nodes_;
    std::span<const double> arc_weights_;
    std::span<const double> ground_weights_;
    std::vector<Part> parts_;  // the last has no rows, and the columns that several others touch
};

}  // namespace driftback::detail
