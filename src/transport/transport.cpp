#include "transport/transport.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/errors.hpp"
#include "transport/detail/bounds.hpp"
#include "transport/detail/column_generation.hpp"
#include "transport/detail/pricing.hpp"
#include "transport/kd_tree.hpp"

namespace driftback {
namespace {

using namespace detail;

constexpr double final_tolerance = 1e-9;
constexpr double coarse_tolerance = 1e-3;
constexpr Count cell_size = 4;
constexpr Count coarsest_size = 32;

/// A cloud merged into the cells of a kd-tree.
struct Coarse {
    Cloud cloud;
    std::vector<std::vector<int>> members;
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

/// Splits each arc that carries a fair share of its smaller end among the pairs of its cells' members.
Plan refine(const Network& fine, const Coarse& p, const Coarse& q, const Plan& plan) {
    std::vector<std::pair<Arc, double>> entries;
    for (std::size_t a = 0; a < plan.arcs.size(); ++a) {
        const auto [from, to] = plan.arcs[a];
        const double row_mass = p.cloud.weights[from];
        const double column_mass = q.cloud.weights[to];
        if (plan.flow[a] < 0.01 * std::min(row_mass, column_mass)) continue;
        for (const int i : p.members[from]) {
            for (const int j : q.members[to]) {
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

/// Solves a coarser problem first, and starts from the children of its plan.
Solution solve_multiscale(const Communicator& comm, const Network& network, double tolerance) {
    const int larger_side = std::max(network.rows(), network.columns());
    if (larger_side <= coarsest_size || std::min(network.rows(), network.columns()) == 1) {
        return generate_columns(comm, network, product_plan(network), std::vector<double>(network.columns()),
                                tolerance);
    }
    const Coarse p = coarsen(network.p, 2 * network.rows() > larger_side);
    const Coarse q = coarsen(network.q, 2 * network.columns() > larger_side);
    const Solution rough = solve_multiscale(comm, {p.cloud, q.cloud, network.cost}, coarse_tolerance);
    const Prices prices =
        Pricer(p.cloud.points, network.cost).price(comm, network.q.points, rough.potentials.f);
    return generate_columns(comm, network, refine(network, p, q, rough.plan), prices.c_transform(),
                            tolerance);
}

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

}  // namespace

Certificate wasserstein(const Communicator& comm, const Cloud& p, const Cloud& q, Cost cost) {
    validate(p);
    validate(q);
    Network network{distinct(p), distinct(q), cost};
    const int exponent = normalise_extent(network);
    const auto distance = [&](double total) {
        return std::ldexp(distance_from_total(cost, total), exponent);
    };

    const double in_order = rounded_cost(network, {});
    if (network.p.points.dimension == 1 || in_order == 0) return {distance(in_order), distance(in_order)};

    const Solution solution = solve_multiscale(comm, network, final_tolerance);
    const Certificate certificate{distance(std::min(solution.lower, solution.upper)),
                                  distance(solution.upper)};
    if (!solution.converged) {
        throw RunError(
            fmt::format("the transport LP did not converge: the distance lies between {:.9g} and {:.9g}",
                        certificate.lower, certificate.upper));
    }
    return certificate;
}

}  // namespace driftback
