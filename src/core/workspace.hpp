#pragma once

#include <Kokkos_Core.hpp>

#include <algorithm>
#include <string>

#include "core/block.hpp"

namespace driftback {

/// Preallocated rows for every thread, and the launch that hands each block of particles a set of them.
template <class Real>
class Workspace {
public:
    explicit Workspace(int rows, int least_lanes = 0)
        : rows_(rows), slots_(Kokkos::DefaultExecutionSpace().concurrency()) {
        const Count lane_bytes = rows * static_cast<Count>(sizeof(Real));
        if constexpr (one_lane) {
            // Neighbouring threads hold neighbouring words of each row, so that their accesses coalesce.
            slots_ = std::clamp<Count>(gpu_bytes / lane_bytes, 1, slots_);
            row_stride_ = slots_;
            slot_stride_ = 1;
        } else {
            while (lanes_ > std::max(least_lanes, lane_multiple<Real>) && lanes_ * lane_bytes > l1_bytes)
                lanes_ /= 2;
            // A cache line between rows keeps them from sharing cache sets; a page between threads keeps
            // one's prefetcher off the other's lines.
            row_stride_ = lanes_ + 64 / sizeof(Real);
            slot_stride_ = rows * row_stride_ + 4096 / sizeof(Real);
        }
        memory_ = Kokkos::View<Real*>("workspace", slots_ * std::max<Count>(rows_, slot_stride_));
    }

    int lanes() const { return lanes_; }
    /// The fewest particles that keep every thread busy.
    Count full_load() const { return slots_ * lanes_; }

    /// Calls `kernel(block, rows)` for all of `ids`, and waits for it.
    template <class Kernel>
    void for_blocks(const std::string& label, IdRange ids, const Kernel& kernel) const {
        const Count shared = ceil_div(ceil_div(ids.count, slots_), lane_multiple<Real>) * lane_multiple<Real>;
        const int lanes = static_cast<int>(std::clamp<Count>(shared, lane_multiple<Real>, lanes_));
        const Count slots = std::min(slots_, ceil_div(ids.count, lanes));
        const Launch<Kernel> launch{kernel,       ids,          lanes, slots, {memory_.data(), row_stride_},
                                    slot_stride_, taken_.data()};
        if constexpr (!one_lane) Kokkos::deep_copy(taken_, slots * lanes);
        Kokkos::parallel_for(label, Kokkos::RangePolicy<Kokkos::IndexType<Count>>(0, slots), launch);
        Kokkos::fence(label);
    }

    template <class Kernel>
    struct Launch {
        Kernel kernel;
        IdRange ids;
        int lanes;
        Count slots;
        Rows<Real> memory;
        Count slot_stride;
        Count* taken;

        /// Cores of a CPU run at different speeds, so each takes the next free block. A GPU's keep in step.
        KOKKOS_FUNCTION Count next(Count start) const {
            return one_lane ? start + slots : Kokkos::atomic_fetch_add(taken, lanes);
        }

        KOKKOS_FUNCTION void operator()(Count slot) const {
            const Rows<Real> rows{memory.data + slot * slot_stride, memory.stride};
            for (Count start = slot * lanes; start < ids.count; start = next(start)) {
                const int count = static_cast<int>(ids.count - start < lanes ? ids.count - start : lanes);
                const int padded =
                    (count + lane_multiple<Real> - 1) / lane_multiple<Real> * lane_multiple<Real>;
                kernel(Block{static_cast<std::uint64_t>(ids.first + start), count, padded}, rows);
            }
        }
    };

private:
    static constexpr Count l1_bytes = 32 << 10;
    static constexpr Count gpu_bytes = 1 << 30;

    int rows_;
    int lanes_ = max_lanes;
    Count slots_;
    Count row_stride_ = 0;
    Count slot_stride_ = 0;
    Kokkos::View<Real*> memory_;
    Kokkos::View<Count> taken_{"particles taken"};
};

/// A copy of host numbers where kernels can read it, rounded to `To`.
template <class To, class Container>
Kokkos::View<To*> to_device(const std::string& label, const Container& values) {
    const Kokkos::View<To*> view(Kokkos::view_alloc(label, Kokkos::WithoutInitializing), values.size());
    const auto host = Kokkos::create_mirror_view(Kokkos::WithoutInitializing, view);
    std::transform(values.begin(), values.end(), host.data(),
                   [](const auto& v) { return static_cast<To>(v); });
    Kokkos::deep_copy(view, host);
    return view;
}

}  // namespace driftback
