#pragma once

#include <functional>

#include "network/matrix.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// The gradient of a batch, as the sum of those of its parts in their order. The parts depend only on the
/// batch and the network, so the bits do not depend on which ranks and threads compute them.
template <class Real>
class GradientSum {
public:
    static constexpr int most_losses = 4;

    /// A batch is so many units of work, such as micro-batches. `size` is a padded array's.
    GradientSum(const Communicator& comm, Count units, Count size);

    /// Adds one unit's share to a gradient and to losses, on this thread of the host.
    using Work = std::function<void(Count unit, int thread, Real* gradient, Real* losses)>;

    /// Collective.
    void compute(const Work& work);
    const Real* gradient() const { return total_.data(); }
    double loss(int index = 0) const { return total_[length_ - line + index]; }

private:
    static constexpr int line = 64;  // ranks sum slices of whole lines; the last line has the losses

    void sum_across_ranks();

    const Communicator& comm_;
    Count units_;
    Count length_;
    Count parts_;
    IdRange mine_;
    Numbers<Real> computed_, outgoing_, incoming_, total_;
};

}  // namespace driftback
