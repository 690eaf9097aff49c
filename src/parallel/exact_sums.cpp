#include "parallel/exact_sums.hpp"

namespace driftback {

void ExactSums::merge(const ExactSums& other) {
    for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i] += other.sums_[i];
}

void ExactSums::reduce(const Communicator& comm) {
    // MPI has no 128-bit integer. Limbs of 43 bits leave room for the carries of a million ranks.
    constexpr int bits = 43;
    constexpr Fixed base = Fixed{1} << bits;
    for_pieces({0, static_cast<Count>(sums_.size())}, 1 << 16, [&](IdRange piece) {
        std::vector<Count> limbs;
        for (Count i = piece.first; i < piece.end(); ++i) {
            limbs.push_back(static_cast<Count>(sums_[i] & (base - 1)));
            limbs.push_back(static_cast<Count>(sums_[i] >> bits & (base - 1)));
            limbs.push_back(static_cast<Count>(sums_[i] >> 2 * bits));
        }
        comm.reduce(std::span(limbs), MPI_SUM);
        for (Count i = 0; i < piece.count; ++i) {
            sums_[piece.first + i] = (limbs[3 * i + 2] * base + limbs[3 * i + 1]) * base + limbs[3 * i];
        }
    });
}

}  // namespace driftback
