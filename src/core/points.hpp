#pragma once

#include <vector>

#include "core/ids.hpp"

namespace driftback {

/// Points on the host, one after another.
struct Points {
    int dimension = 1;
    std::vector<double> values;

    Points() = default;
    Points(Count count, int d) : dimension(d), values(count * d) {}

    Count size() const { return static_cast<Count>(values.size()) / dimension; }
    double* operator[](Count i) { return values.data() + i * dimension; }
    const double* operator[](Count i) const { return values.data() + i * dimension; }
    void append(const double* point) { values.insert(values.end(), point, point + dimension); }

    /// Some of the columns, row after row.
    std::vector<double> columns(int first, int count) const {
        std::vector<double> part;
        for (Count i = 0; i < size(); ++i)
            part.insert(part.end(), (*this)[i] + first, (*this)[i] + first + count);
        return part;
    }

    Points slice(IdRange range) const {
        Points part(0, dimension);
        part.values.assign((*this)[range.first], (*this)[range.end()]);
        return part;
    }
};

inline double squared_distance(const double* x, const double* y, int dimension) {
    double sum = 0;
    for (int c = 0; c < dimension; ++c) sum += (x[c] - y[c]) * (x[c] - y[c]);
    return sum;
}

/// Takes off the mean, and returns it.
std::vector<double> subtract_mean(Points& points);

/// Points with a weight each.
struct Cloud {
    Points points;
    std::vector<double> weights;
};

Cloud equally_weighted(Points points);
Cloud column_of(const Cloud& cloud, int c);

/// The same law with each point once: repeats are merged, weightless points dropped, and the weights
/// scaled to sum to 1. The points come out in lexicographic order.
/// `places` gets the new place of each point, or −1.
Cloud distinct(const Cloud& cloud, std::vector<Count>* places = nullptr);

}  // namespace driftback
