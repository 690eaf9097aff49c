#include "transport/quantise.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <queue>

#include "core/backend.hpp"
#include "core/field.hpp"
#include "core/interrupt.hpp"
#include "parallel/exact_sums.hpp"

namespace driftback {
namespace {

constexpr Count sample_per_cell = 8;
using Triple = std::array<double, most_lumped_dimensions>;

struct Group {
    double squares;  // about the mean
    int node;
    IdRange rows;
    Triple mean;
    int axis;  // that with the most of them

    Group(const std::vector<Triple>& points, int at, IdRange range)
        : squares(0), node(at), rows(range), mean{} {
        const auto members = std::span(points).subspan(range.first, range.count);
        Triple spread{};
        for (int c = 0; c < most_lumped_dimensions; ++c) {
            for (const Triple& x : members) mean[c] += x[c] - members[0][c];
            mean[c] = members[0][c] + mean[c] / static_cast<double>(range.count);
            for (const Triple& x : members) spread[c] += (x[c] - mean[c]) * (x[c] - mean[c]);
            squares += spread[c];
        }
        axis = static_cast<int>(std::ranges::max_element(spread) - spread.begin());
    }

    bool operator<(const Group& other) const {
        return std::pair(squares, node) < std::pair(other.squares, other.node);
    }
};

double variance_of(const std::vector<double>& weights, const std::vector<double>& values) {
    const double mean = std::inner_product(weights.begin(), weights.end(), values.begin(), 0.0);
    double variance = 0;
    for (std::size_t i = 0; i < values.size(); ++i)
        variance += weights[i] * (values[i] - mean) * (values[i] - mean);
    return variance;
}

/// For each cell its weight and its weighted offsets from the centre, and last the weighted cost of all
/// offsets. `units` are those of lengths and of weights. If the terms do not fit them, they are changed and
/// nothing is returned.
std::optional<ExactSums> sum_cells(const Communicator& comm, const Partition& partition,
                                   const CloudSource& cloud, Cost cost, std::array<double, 2>& units) {
    const Points& centres = partition.centres();
    const int d = centres.dimension;
    const Count last = centres.size() * (d + 1);
    std::vector<ExactSums> sums(host_threads(), ExactSums(last + 1));
    std::vector<std::array<double, 2>> largest(host_threads());
    const auto add = [&](const Cloud& piece, int thread, IdRange rows) {
        std::vector<int> cells(rows.count);
        partition.locate(piece.points, rows, cells.data());
        std::array<double, 2> most = largest[thread];
        for (Count i = 0; i < rows.count; ++i) {
            const double weight = piece.weights[rows.first + i] / units[1];
            Triple offset{};
            for (int c = 0; c < d; ++c)
                offset[c] = (piece.points[rows.first + i][c] - centres[cells[i]][c]) / units[0];
            const double square = offset[0] * offset[0] + offset[1] * offset[1] + offset[2] * offset[2];
            most = {std::max(most[0], square), std::max(most[1], weight)};
            if (most[0] > 256 || most[1] > 1) continue;
            sums[thread].add(Count{cells[i]} * (d + 1), weight);
            for (int c = 0; c < d; ++c)
                sums[thread].add(Count{cells[i]} * (d + 1) + 1 + c, weight * offset[c]);
            sums[thread].add(last, weight * cost_from_square(cost, square));
        }
        largest[thread] = most;
    };
    comm.together([&] {
        for_pieces(comm.owned(cloud.size), 2 * piece_rows(d), [&](IdRange ids) {
            check_stop();
            const Cloud piece = cloud.read(ids);
            for_thread_parts("lumping", piece.points.size(),
                             [&](int thread, IdRange rows) { add(piece, thread, rows); });
        });
    });
    for (std::size_t thread = 1; thread < sums.size(); ++thread) {
        sums[0].merge(sums[thread]);
        largest[0] = {std::max(largest[0][0], largest[thread][0]),
                      std::max(largest[0][1], largest[thread][1])};
    }
    comm.reduce(std::span<double>(largest[0]), MPI_MAX);
    const auto [square, weight] = largest[0];
    if (square > 256 || weight > 1 || weight < 0.5) {
        units = {units[0] * std::max(1.0, std::sqrt(square)), std::ldexp(units[1], std::ilogb(weight) + 1)};
        return std::nullopt;
    }
    sums[0].reduce(comm);
    return std::move(sums[0]);
}

}  // namespace

Partition::Partition(const Points& sample, Count most_cells)
    : nodes_{{INFINITY, 0, 0}}, centres_(0, sample.dimension) {
    std::vector<Triple> points(sample.size());
    for (Count i = 0; i < sample.size(); ++i) std::copy_n(sample[i], sample.dimension, points[i].begin());
    std::priority_queue<Group> groups;
    groups.emplace(points, 0, IdRange{0, sample.size()});
    extent_ = std::sqrt(groups.top().squares / static_cast<double>(sample.size()));
    while (std::ssize(groups) < most_cells && groups.top().squares > 0) {
        Group group = groups.top();
        groups.pop();
        const auto members = std::span(points).subspan(group.rows.first, group.rows.count);
        const Count below =
            std::stable_partition(members.begin(), members.end(),
                                  [&](const Triple& x) { return x[group.axis] <= group.mean[group.axis]; }) -
            members.begin();
        if (below == 0 || below == group.rows.count) {  // its points differ only by rounding
            group.squares = 0;
            groups.push(group);
            continue;
        }
        const auto first = static_cast<int>(nodes_.size());
        nodes_[group.node] = {group.mean[group.axis], group.axis, first};
        nodes_.insert(nodes_.end(), {{INFINITY, 0, first}, {INFINITY, 0, first + 1}});
        groups.emplace(points, first, IdRange{group.rows.first, below});
        groups.emplace(points, first + 1, IdRange{group.rows.first + below, group.rows.count - below});
    }
    cell_of_node_.resize(nodes_.size());
    for (; !groups.empty(); groups.pop()) {
        cell_of_node_[groups.top().node] = static_cast<int>(centres_.size());
        centres_.append(groups.top().mean.data());
    }
}

void Partition::locate(const Points& points, IdRange rows, int* cells) const {
    // Many points go down the tree side by side, so that their loads overlap and no branch depends on them.
    for_pieces(rows, 32, [&](IdRange few) {
        int* at = cells + (few.first - rows.first);
        std::fill_n(at, few.count, 0);
        for (int moved = 1; moved != 0;) {
            moved = 0;
            for (Count i = 0; i < few.count; ++i) {
                const Node& node = nodes_[at[i]];
                const int next = node.below + (points[few.first + i][node.axis] > node.cut ? 1 : 0);
                moved |= next ^ std::exchange(at[i], next);
            }
        }
        for (Count i = 0; i < few.count; ++i) at[i] = cell_of_node_[at[i]];
    });
}

Partition partition_for(const Communicator& comm, const CloudSource& p, const CloudSource& q) {
    const Count cells = p.dimension == 3 ? 1 << 14 : 1 << 15;
    Points sample(0, p.dimension);
    for (const CloudSource* cloud : {&p, &q}) {
        // Unless the rows are independent draws they may be sorted, and the sample must come from all over
        // them.
        const Count wanted = sample_per_cell * cells;
        const Count stride = cloud->independent ? 1 : ceil_div(cloud->size, wanted);
        Points mine(0, p.dimension);
        comm.together([&] {
            for_pieces(comm.owned(cloud->size).overlap({0, wanted * stride}), piece_rows(p.dimension),
                       [&](IdRange ids) {
                           const Points points = cloud->read(ids).points;
                           for (Count i = (stride - ids.first % stride) % stride; i < points.size();
                                i += stride)
                               mine.append(points[i]);
                       });
        });
        std::ranges::copy(comm.concatenate(mine.values), std::back_inserter(sample.values));
    }
    return {sample, cells};
}

Lumped lump(const Communicator& comm, const Partition& partition, const CloudSource& cloud, Cost cost) {
    std::array<double, 2> units = {partition.extent() > 0 ? partition.extent() : 1, 1};
    std::optional<ExactSums> sums;
    while (!sums) sums = sum_cells(comm, partition, cloud, cost, units);

    const Points& centres = partition.centres();
    const int d = centres.dimension;
    Lumped lumped{{Points(0, d), {}}, 0};
    double total = 0;
    double moved = (*sums)[centres.size() * (d + 1)];
    for (Count cell = 0; cell < centres.size(); ++cell) {
        const double weight = (*sums)[cell * (d + 1)];
        if (weight == 0) continue;
        total += weight;
        lumped.cells.weights.push_back(weight);
        for (int c = 0; c < d; ++c) {
            const double shift = cost == Cost::distance ? 0 : (*sums)[cell * (d + 1) + 1 + c] / weight;
            lumped.cells.points.values.push_back(centres[cell][c] + units[0] * shift);
            moved -= weight * shift * shift;
        }
    }
    for (double& weight : lumped.cells.weights) weight /= total;
    lumped.error = units[0] * distance_from_total(cost, std::max(moved, 0.0) / total);
    return lumped;
}

Bracket bracket_of(const Communicator& comm, const Lumped& p, const Lumped& q, Cost cost) {
    const auto [cells, plan, f, g] = solve_transport(comm, p.cells, q.cells, cost, {1e-4, true});
    const double slack = p.error + q.error;
    const double spread = std::sqrt(variance_of(p.cells.weights, f) + variance_of(q.cells.weights, g));
    return {cells.value(),
            {std::max(0.0, cells.lower - slack), cells.upper + slack},
            cells.gap(),
            cost == Cost::distance || cells.value() == 0 ? spread : spread / (2 * cells.value())};
}

}  // namespace driftback
