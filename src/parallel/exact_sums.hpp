#pragma once

#include <vector>

#include "parallel/communicator.hpp"

namespace driftback {

/// Sums in 128-bit fixed point. Integer addition is associative, so they do not depend on the order of their
/// terms or on how ranks and threads share them. The caller scales terms to at most 2¹⁶ in size; they are
/// kept to 2⁻⁷⁶, and a sum may reach 2⁵⁰.
class ExactSums {
public:
    explicit ExactSums(Count size) : sums_(size) {}

    void add(Count index, double term) {
        const auto high = static_cast<std::int64_t>(term * 0x1p24);
        const auto low = static_cast<std::int64_t>((term * 0x1p24 - static_cast<double>(high)) * 0x1p52);
        sums_[index] += static_cast<Wide>(high) * (Wide{1} << 52) + low;
    }

    void merge(const ExactSums& other);
    void reduce(const Communicator& comm);

    double operator[](Count index) const { return static_cast<double>(sums_[index]) * 0x1p-76; }

private:
    using Wide = __int128;
    std::vector<Wide> sums_;
};

}  // namespace driftback
