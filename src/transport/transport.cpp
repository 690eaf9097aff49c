#include "transport/transport.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "transport/detail/alignment.hpp"
#include "transport/detail/bounds.hpp"
#include "transport/detail/multiscale.hpp"
#include "transport/detail/pricing.hpp"

namespace driftback {
namespace {

using namespace detail;

/// Scales both clouds by a power of two, which is exact, so that their extent is about 1. Returns its
/// exponent.
int normalise_extent(Network& network) {
    const int d = network.p.points.dimension;
    const std::vector<double> origin(network.p.points[0], network.p.points[1]);
    double extent = 0;
    for (const Cloud* cloud : {&network.p, &network.q}) {
        const std::vector<double>& values = cloud->points.values;
        for (std::size_t k = 0; k < values.size(); ++k)
            extent = std::max(extent, std::abs(values[k] - origin[k % d]));
    }
    const int exponent = extent > 0 ? std::ilogb(extent) : 0;
    for (Cloud* cloud : {&network.p, &network.q}) {
        for (double& value : cloud->points.values) value = std::ldexp(value, -exponent);
    }
    return exponent;
}

void validate(const Cloud& cloud) {
    const auto finite = [](double value) { return std::isfinite(value); };
    if (!std::ranges::all_of(cloud.points.values, finite) || !std::ranges::all_of(cloud.weights, finite)) {
        throw InputError("a cloud holds NaN or infinity");
    }
    if (cloud.weights.empty() || std::ranges::min(cloud.weights) < 0 ||
        std::ranges::max(cloud.weights) == 0) {
        throw InputError("a cloud needs at least one point, no negative weight, and a positive one");
    }
}

/// Matches the points in their order, which is optimal on a line, and for two copies of one cloud.
Solution in_order(const Network& network) {
    Solution solution;
    solution.best_plan = rounded(network, {});
    solution.lower = solution.upper = cost_of(network, solution.best_plan);
    solution.converged = true;
    solution.best_g.resize(network.columns());
    if (solution.upper == 0) return solution;
    // The arcs form a staircase. Each is tight, and so is the corner where it steps along both sides at once.
    Arc last{0, 0};
    double f = network.cost_of(last);
    for (const Arc arc : solution.best_plan.arcs) {
        for (; last.j < arc.j; ++last.j)
            solution.best_g[last.j + 1] = network.cost_of({last.i, last.j + 1}) - f;
        f = network.cost_of(last = arc) - solution.best_g[arc.j];
    }
    for (; last.j + 1 < network.columns(); ++last.j)
        solution.best_g[last.j + 1] = network.cost_of({last.i, last.j + 1}) - f;
    return solution;
}

/// Puts the points in the order of a kd-tree on `guide`, in which neighbours stay close. `guide` is reordered
/// too, and may be the cloud itself.
void order_in_space(Cloud& cloud, Cloud& guide, std::vector<Count>& places) {
    const KdTree tree(guide.points, 2);
    std::vector<Count> moved(cloud.weights.size());
    Cloud ordered{Points(0, cloud.points.dimension), {}};
    for (Count i = 0; i < tree.points().size(); ++i) {
        moved[tree.origin(i)] = i;
        ordered.points.append(cloud.points[tree.origin(i)]);
        ordered.weights.push_back(cloud.weights[tree.origin(i)]);
    }
    guide = {tree.points(), ordered.weights};
    cloud = std::move(ordered);
    for (Count& place : places) place = place < 0 ? place : moved[place];
}

Solution solve_in_space(const Communicator& comm, Network& network, std::array<std::vector<Count>, 2>& places,
                        const Goal& goal) {
    std::optional<Network> easier = aligned(network);
    Network& solved = easier ? *easier : network;
    const int exponent = easier ? normalise_extent(solved) : 0;
    order_in_space(network.p, solved.p, places[0]);
    order_in_space(network.q, solved.q, places[1]);
    Solution solution = solve_multiscale(comm, solved, goal);
    if (easier) restore(network, solved, 2 * exponent, solution);
    return solution;
}

/// The rows of a cloud that each of its distinct points stands for, with the share of its mass that each has.
class Members {
public:
    Members(const Cloud& cloud, const std::vector<Count>& places, std::size_t points)
        : rows_(points), totals_(points) {
        for (std::size_t row = 0; row < places.size(); ++row) {
            if (places[row] < 0) continue;
            rows_[places[row]].emplace_back(row, cloud.weights[row]);
            total_ += cloud.weights[row];
        }
    }

    /// The row that gives next, and how much it has left. The last gives whatever is asked.
    std::pair<Count, double> front(int point) const {
        const auto [row, weight] = rows_[point].back();
        return {row,
                rows_[point].size() == 1 ? INFINITY : static_cast<double>(weight / total_) - totals_[point]};
    }

    void take(int point, double mass) {
        if (mass < front(point).second) {
            totals_[point] += mass;
        } else {
            rows_[point].pop_back();
            totals_[point] = 0;
        }
    }

private:
    std::vector<std::vector<std::pair<Count, double>>> rows_;
    std::vector<double> totals_;  // taken from the row that gives next
    long double total_ = 0;
};

std::vector<Move> moves_of(const Plan& plan, Members from, Members to) {
    std::vector<Move> moves;
    for (std::size_t a = 0; a < plan.arcs.size(); ++a) {
        const auto [i, j] = plan.arcs[a];
        for (double rest = plan.flow[a]; rest > 0;) {
            const double mass = std::max(0.0, std::min({rest, from.front(i).second, to.front(j).second}));
            if (mass > 0) moves.push_back({from.front(i).first, to.front(j).first, mass});
            from.take(i, mass);
            to.take(j, mass);
            rest -= mass;
        }
    }
    std::ranges::sort(moves, {}, [](const Move& move) { return std::pair(move.from, move.to); });
    return moves;
}

/// Extends g, given on the network's columns, to every row of both clouds.
void set_potentials(const Communicator& comm, const Network& network, int exponent, std::vector<double> g,
                    const Cloud& p, const Cloud& q, Transport& result) {
    Points columns = network.q.points;
    for (double& x : columns.values) x = std::ldexp(x, exponent);
    for (double& value : g) value = std::ldexp(value, exponent * static_cast<int>(network.cost));
    const Pricer pricer(columns, network.cost);
    result.f = pricer.price(comm, p.points, g).c_transform();
    if (network.cost == Cost::distance) {
        result.g = pricer.price(comm, q.points, g).c_transform();
        for (double& value : result.g) value = -value;
    } else {
        result.g = Pricer(p.points, network.cost).price(comm, q.points, result.f).c_transform();
    }
}

}  // namespace

Transport solve_transport(const Communicator& comm, const Cloud& p, const Cloud& q, Cost cost,
                          const TransportOptions& options) {
    validate(p);
    validate(q);
    std::array<std::vector<Count>, 2> places;
    Network network{distinct(p, places.data()), distinct(q, &places[1]), cost};
    const int exponent = normalise_extent(network);

    Solution solution = in_order(network);
    if (network.p.points.dimension > 1 && solution.upper > 0) {
        solution = solve_in_space(comm, network, places, {options.tolerance, true, options.progress});
    }
    const auto distance = [&](double total) {
        return std::ldexp(distance_from_total(cost, total), exponent);
    };
    Transport result{{distance(std::min(solution.lower, solution.upper)), distance(solution.upper)}};
    if (!solution.converged) {
        throw RunError(
            fmt::format("the transport LP did not converge: the distance lies between {:.9g} and {:.9g}",
                        result.certificate.lower, result.certificate.upper));
    }
    if (!options.with_plan) return result;
    result.plan = moves_of(solution.best_plan, {p, places[0], network.p.weights.size()},
                           {q, places[1], network.q.weights.size()});
    set_potentials(comm, network, exponent, std::move(solution.best_g), p, q, result);
    return result;
}

}  // namespace driftback
