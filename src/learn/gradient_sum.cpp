#include "learn/gradient_sum.hpp"

#include <algorithm>
#include <vector>

#include "core/backend.hpp"

namespace driftback {

template <class Real>
GradientSum<Real>::GradientSum(const Communicator& comm, Count units, Count size)
    : comm_(comm),
      units_(units),
      length_(size + line),
      parts_(std::min(units, std::clamp<Count>((Count{1} << 27) / length_, 1, 256))),
      mine_(even_part(parts_, comm.rank(), comm.size())),
      computed_(mine_.count * length_),
      total_(length_) {}

template <class Real>
void GradientSum<Real>::compute(const Work& work) {
    // Alone, each part can be added while it is still in the cache.
    const bool alone = comm_.size() == 1 && host_threads() == 1;
    const auto compute_part = [&](Count part, int thread, Real* gradient) {
        std::fill_n(gradient, length_, 0);
        const IdRange units = even_part(units_, part, parts_);
        for (Count unit = units.first; unit < units.end(); ++unit)
            work(unit, thread, gradient, gradient + length_ - line);
    };
    if (!alone) {
        for_thread_parts("gradient", mine_.count, [&](int thread, IdRange parts) {
            for (Count k = parts.first; k < parts.end(); ++k)
                compute_part(mine_.first + k, thread, computed_.data() + k * length_);
        });
    }
    if (comm_.size() > 1) return sum_across_ranks();
    std::ranges::fill(total_, 0);
    for (Count part = 0; part < parts_; ++part) {
        if (alone) compute_part(part, 0, computed_.data());
        Matrices<Real>::add(length_, total_.data(), computed_.data() + (alone ? 0 : part * length_));
    }
}

/// Each rank gets one slice of every part, adds those up, and shares the sum.
template <class Real>
void GradientSum<Real>::sum_across_ranks() {
    const int ranks = comm_.size();
    const IdRange own = even_part(length_ / line, comm_.rank(), ranks);
    std::vector<int> lines(ranks);
    std::vector<int> sent(ranks);
    std::vector<int> received(ranks);
    outgoing_.resize(computed_.size());
    Real* next = outgoing_.data();
    for (int rank = 0; rank < ranks; ++rank) {
        const IdRange slice = even_part(length_ / line, rank, ranks);
        for (Count k = 0; k < mine_.count; ++k)
            next = std::copy_n(computed_.data() + k * length_ + slice.first * line, slice.count * line, next);
        lines[rank] = static_cast<int>(slice.count);
        sent[rank] = static_cast<int>(slice.count * mine_.count);
        received[rank] = static_cast<int>(own.count * even_part(parts_, rank, ranks).count);
    }
    const Count size = own.count * line;
    incoming_.resize(parts_ * size);
    comm_.exchange(outgoing_.data(), sent, incoming_.data(), received, line * sizeof(Real));
    Real* sum = total_.data() + own.first * line;
    std::fill_n(sum, size, 0);
    for (Count part = 0; part < parts_; ++part)
        Matrices<Real>::add(size, sum, incoming_.data() + part * size);
    comm_.share(total_.data(), lines, line * sizeof(Real));
}

template class GradientSum<float>;
template class GradientSum<double>;

}  // namespace driftback
