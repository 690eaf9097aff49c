#include "model/row_split.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/philox.hpp"

namespace driftback {
namespace {

Cloud distinct_part(const Cloud& cloud, IdRange range) {
    return distinct({cloud.points.slice(range),
                     {cloud.weights.begin() + range.first, cloud.weights.begin() + range.end()}});
}

}  // namespace

std::uint64_t content_of(std::span<const double> row) {
    std::uint64_t hash = 0;
    for (const double value : row) {  // + 0.0 settles the sign of a zero
        const auto words =
            random_words({hash, Purpose::holdout}, std::bit_cast<std::uint64_t>(value + 0.0), 0, 0);
        hash = words.w0 << 32 | (words.w1 & 0xFFFFFFFFU);
    }
    return hash;
}

std::vector<double> lots_by_content(const Cloud& rows, Stream stream) {
    const Count n = rows.points.size();
    const Count largest_lot = std::max<Count>(4, n / 200);
    std::vector<std::pair<std::uint64_t, Count>> contents(n);
    for (Count i = 0; i < n; ++i) contents[i] = {content_of({rows.points[i], rows.points[i + 1]}), i};
    std::ranges::sort(contents);
    std::vector<double> lots(n);
    for (Count k = 0, repeats = 0; k < n; ++k) {
        repeats = k > 0 && contents[k].first == contents[k - 1].first ? repeats + 1 : 0;
        lots[contents[k].second] = uniform(stream, contents[k].first, repeats / largest_lot);
    }
    return lots;
}

RowSplit split_rows(const Cloud& rows, const std::vector<double>& lots, Count count) {
    std::vector<Count> order(lots.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Count i) { return std::pair(lots[i], rows.weights[i]); });
    RowSplit split{{Points(0, rows.points.dimension), {}}, 0, {}};
    std::vector<long double> weights;
    double last_lot = -1;
    for (Count k = 0; k < std::ssize(order); ++k) {
        const Count row = order[k];
        const bool held = count > 0 && (k < count || lots[row] == lots[order[count - 1]]);
        if (held) split.held_rows.push_back(row);
        if (rows.weights[row] == 0) continue;
        if (std::exchange(last_lot, lots[row]) != lots[row]) {
            split.lots.points.append(rows.points[row]);
            weights.push_back(0);
            split.held_lots += held ? 1 : 0;
        }
        weights.back() += rows.weights[row];
    }
    const long double total = std::accumulate(weights.begin(), weights.end(), 0.0L);
    for (const long double weight : weights)
        split.lots.weights.push_back(std::max(static_cast<double>(weight / total), 1e-300));
    return split;
}

Cloud RowSplit::held() const {
    return distinct_part(lots, {0, held_lots});
}

Cloud RowSplit::rest() const {
    return distinct_part(lots, {held_lots, lots.points.size() - held_lots});
}

}  // namespace driftback
