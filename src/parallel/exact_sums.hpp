#pragma once

#include <utility>
#include <vector>

#include "core/fixed_point.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// Sums in fixed point, which do not depend on how ranks and threads share their terms. The caller scales
/// terms to the range of `to_fixed`.
class ExactSums {
public:
    explicit ExactSums(Count size) : sums_(size) {}
    explicit ExactSums(std::vector<Fixed> sums) : sums_(std::move(sums)) {}

    void add(Count index, double term) { sums_[index] += to_fixed(term); }

    void merge(const ExactSums& other);
    void reduce(const Communicator& comm);

    double operator[](Count index) const { return from_fixed(sums_[index]); }

private:
    std::vector<Fixed> sums_;
};

}  // namespace driftback
