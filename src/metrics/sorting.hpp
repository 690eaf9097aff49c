#pragma once

#include <span>

#include "transport/transport.hpp"

namespace driftback {

/// Sorts finite numbers, in about linear time if their law is smooth.
void sort_numbers(std::span<double> values);

/// W_r between two samples on a line, of any sizes. It sorts both, since matching them in order is optimal.
double line_distance(std::span<double> a, std::span<double> b, Cost cost = Cost::squared_distance);

/// The same for each column of two samples.
std::vector<double> column_distances(const Points& a, const Points& b, Cost cost = Cost::squared_distance);

/// The root of the sum of squares, without overflow.
double length_of(std::span<const double> values);

}  // namespace driftback
