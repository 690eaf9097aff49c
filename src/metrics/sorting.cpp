#include "metrics/sorting.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace driftback {
namespace {

constexpr std::uint32_t crowded_bucket = 24;

void insertion_sort(std::span<double> values) {
    for (std::size_t i = 1; i < values.size(); ++i) {
        const double value = values[i];
        std::size_t place = i;
        for (; place > 0 && values[place - 1] > value; --place) values[place] = values[place - 1];
        values[place] = value;
    }
}

/// Deals the numbers into equal buckets, and crowded buckets into smaller ones. What is then out of order is
/// near its place.
void deal(std::span<double> values, std::span<double> spare, int depth) {
    double least = values[0];
    double most = least;
    for (const double value : values) {
        least = std::min(least, value);
        most = std::max(most, value);
    }
    if (least == most) return;
    const auto buckets = static_cast<int>(std::min<std::size_t>(2 * values.size(), 1 << 15));
    const double scale = (buckets - 1) / (most - least);
    if (depth == 0 || !std::isnormal(scale)) return std::sort(values.begin(), values.end());
    const auto bucket_of = [&](double value) {
        return static_cast<int>(std::min(buckets - 1.0, (value - least) * scale));
    };
    std::vector<std::uint32_t> places(buckets);
    for (const double value : values) ++places[bucket_of(value)];
    std::vector<IdRange> crowds;
    std::uint32_t first = 0;
    for (std::uint32_t& place : places) {
        if (place > crowded_bucket) crowds.push_back({first, place});
        first += std::exchange(place, first);
    }
    for (const double value : values) spare[places[bucket_of(value)]++] = value;
    std::copy_n(spare.begin(), values.size(), values.begin());
    for (const auto [start, count] : crowds) deal(values.subspan(start, count), spare, depth - 1);
}

}  // namespace

void sort_numbers(std::span<double> values) {
    if (values.size() > crowded_bucket) {
        std::vector<double> spare(values.size());
        deal(values, spare, 4);
    }
    insertion_sort(values);
}

double line_distance(std::span<double> a, std::span<double> b, Cost cost) {
    sort_numbers(a);
    sort_numbers(b);
    // Steps are in units of the largest possible one, which keeps their squares in range.
    const double unit = std::max(a.back() - b.front(), b.back() - a.front());
    if (!std::isnormal(unit)) return unit;
    const auto cost_of = [scale = 1 / unit, cost](double x, double y) {
        const double step = std::abs(x - y) * scale;
        return cost == Cost::distance ? step : step * step;
    };
    const Count n = std::ssize(a);
    const Count m = std::ssize(b);
    double sum = 0;
    if (n == m) {
        for (Count i = 0; i < n; ++i) sum += cost_of(a[i], b[i]);
        return unit * distance_from_total(cost, sum / static_cast<double>(n));
    }
    // A point of a has the mass m, and one of b the mass n.
    for (Count i = 0, j = 0, moved = 0; moved < n * m;) {
        const Count next = std::min((i + 1) * m, (j + 1) * n);
        sum += static_cast<double>(next - moved) * cost_of(a[i], b[j]);
        moved = next;
        i += next == (i + 1) * m ? 1 : 0;
        j += next == (j + 1) * n ? 1 : 0;
    }
    return unit * distance_from_total(cost, sum / static_cast<double>(n * m));
}

std::vector<double> column_distances(const Points& a, const Points& b, Cost cost) {
    std::vector<double> distances(a.dimension);
    std::vector<double> x(a.size());
    std::vector<double> y(b.size());
    for (int c = 0; c < a.dimension; ++c) {
        for (Count i = 0; i < std::ssize(x); ++i) x[i] = a[i][c];
        for (Count i = 0; i < std::ssize(y); ++i) y[i] = b[i][c];
        distances[c] = line_distance(x, y, cost);
    }
    return distances;
}

double length_of(std::span<const double> values) {
    return std::accumulate(values.begin(), values.end(), 0.0,
                           [](double length, double value) { return std::hypot(length, value); });
}

}  // namespace driftback
