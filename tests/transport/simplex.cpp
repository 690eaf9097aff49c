#include "transport/simplex.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <lemon/network_simplex.h>
#include <lemon/smart_graph.h>

namespace driftback::test {

double largest_cost(const Cloud& p, const Cloud& q, Cost cost) {
    double square = 1e-300;
    for (Count i = 0; i < p.points.size(); ++i) {
        for (Count j = 0; j < q.points.size(); ++j) {
            square = std::max(square, squared_distance(p.points[i], q.points[j], p.points.dimension));
        }
    }
    return cost_from_square(cost, square);
}

double simplex_distance(const Cloud& p, const Cloud& q, Cost cost) {
    using Graph = lemon::SmartDigraph;
    const auto total = [](const Cloud& cloud) {
        return std::llround(std::accumulate(cloud.weights.begin(), cloud.weights.end(), 0.0));
    };
    const int n = static_cast<int>(p.points.size());
    const int m = static_cast<int>(q.points.size());
    Graph graph;
    for (int node = 0; node < n + m; ++node) graph.addNode();
    std::vector<double> costs;
    for (int i = 0; i < n; ++i) {
        for (int j = 0; j < m; ++j) {
            graph.addArc(Graph::nodeFromId(i), Graph::nodeFromId(n + j));
            costs.push_back(
                cost_from_square(cost, squared_distance(p.points[i], q.points[j], p.points.dimension)));
        }
    }
    // The simplex is exact in integers, so the costs are rounded to 52 bits of the largest.
    const double largest = largest_cost(p, q, cost);
    Graph::ArcMap<long long> rounded(graph);
    for (int a = 0; a < n * m; ++a) rounded[Graph::arcFromId(a)] = std::llround(costs[a] / largest * 0x1p52);
    Graph::NodeMap<long long> supply(graph);
    for (int i = 0; i < n; ++i) supply[Graph::nodeFromId(i)] = std::llround(p.weights[i]) * total(q);
    for (int j = 0; j < m; ++j) supply[Graph::nodeFromId(n + j)] = -std::llround(q.weights[j]) * total(p);

    lemon::NetworkSimplex<Graph, long long, long long> simplex(graph);
    simplex.costMap(rounded).supplyMap(supply).run();
    long double sum = 0;
    for (int a = 0; a < n * m; ++a)
        sum += static_cast<long double>(simplex.flow(Graph::arcFromId(a))) * costs[a];
    return distance_from_total(cost, static_cast<double>(sum / total(p) / total(q)));
}

}  // namespace driftback::test
