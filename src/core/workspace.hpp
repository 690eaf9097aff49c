#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "core/block.hpp"
#include "core/device_array.hpp"
#include "core/launch.hpp"

namespace driftback {
namespace detail {

inline constexpr int largest_team = 128;

/// So many full teams on a multiprocessor leave each thread `Kernel::registers`.
template <class Kernel>
inline constexpr int teams_of = 65536 / Kernel::registers / largest_team;

/// This puts a kernel's members in constant memory. As arguments, those that are indexed would be copied to
/// each thread's stack.
using InConstantMemory = Kokkos::Experimental::WorkItemProperty::HintHeavyWeight_t;

/// The block of at most `lanes` particles that begins `start` into `ids`.
template <class Real>
DRIFTBACK_INLINE Block block_at(IdRange ids, Count start, int lanes) {
    constexpr int multiple = lane_multiple<Real>;
    const int most = one_lane ? multiple : lanes;  // which a GPU's compiler must know, to unroll
    const int count = static_cast<int>(ids.count - start < most ? ids.count - start : most);
    return {static_cast<std::uint64_t>(ids.first + start), count,
            one_lane ? multiple : (count + multiple - 1) / multiple * multiple};
}

/// Each thread has a slot of rows in main memory, and takes one block after another.
template <class Real, class Kernel>
struct SlotLaunch {
    Kernel kernel;
    IdRange ids;
    int lanes;
    Count slots;
    Rows<Real> memory;
    Count slot_stride;
    Count* taken;

    /// Cores of a CPU run at different speeds, so each takes the next free block. A GPU's keep in step.
    DRIFTBACK_FUNCTION Count next(Count start) const {
        return one_lane ? start + slots * lanes : Kokkos::atomic_fetch_add(taken, lanes);
    }

    DRIFTBACK_FUNCTION void operator()(Count slot) const {
        const Rows<Real> rows{memory.data + slot * slot_stride, memory.stride};
        for (Count start = slot * lanes; start < ids.count; start = next(start))
            kernel(block_at<Real>(ids, start, lanes), rows);
    }
};

/// Each thread of a team takes one block, with its rows in the team's shared memory. No thread reads
/// another's.
template <class Real, class Kernel>
struct TeamLaunch {
    // The bound is that of one large team, since Kokkos refuses a launch if fewer teams fit than it asks for.
    using Policy =
        Kokkos::TeamPolicy<Kokkos::LaunchBounds<teams_of<Kernel> * largest_team, 1>, InConstantMemory>;
    static constexpr int alignment = 16;

    Kernel kernel;
    IdRange ids;
    int threads;
    int bytes;

    DRIFTBACK_FUNCTION void operator()(const typename Policy::member_type& team) const {
        auto* shared = static_cast<Real*>(team.team_scratch(0).get_shmem_aligned(bytes, alignment));
#ifdef __CUDA_ARCH__
        __builtin_assume(__isShared(shared));
#endif
        // On a GPU this is one pass. On a CPU one thread plays all of them.
        for (int thread = team.team_rank(); thread < threads; thread += team.team_size()) {
            const Count start = (Count{team.league_rank()} * threads + thread) * chains;
            if (start >= ids.count) return;
            kernel(block_at<Real>(ids, start, chains),
                   Rows<Real>{shared + thread * chains, threads * chains});
        }
    }

    void run(const std::string& label) const {
        Policy policy(static_cast<int>(ceil_div(ids.count, Count{threads} * chains)),
                      kernels_on_gpu() ? threads : 1);
        Kokkos::parallel_for(label, policy.set_scratch_size(0, Kokkos::PerTeam(bytes + alignment)), *this);
        Kokkos::fence(label);
    }
};

}  // namespace detail

/// Rows for every thread, and the launch that hands each block of particles a set of them. They lie in a
/// CPU's first cache, and in a GPU's shared memory unless there are too many.
template <class Real>
class Workspace {
public:
    explicit Workspace(int rows, int least_lanes = 0) : rows_(std::max(rows, 1)), slots_(kernel_threads()) {
        if (interleaved()) {
            team_ = largest_team_that_fits();
            slots_ = std::clamp<Count>(gpu_bytes / bytes_for(chains), 1, slots_);
        } else {
            while (lanes_ > std::max(least_lanes, lane_multiple<Real>) && bytes_for(lanes_) > l1_bytes)
                lanes_ /= 2;
        }
    }

    int lanes() const { return lanes_; }
    /// The fewest particles that keep every thread busy.
    Count full_load() const { return std::max<Count>(slots_, team_) * lanes_; }

    /// Calls `kernel(block, rows)` for all of `ids`, and waits for it.
    template <class Kernel>
    void for_blocks(const std::string& label, IdRange ids, const Kernel& kernel) {
        if (ids.count == 0) return;
        if constexpr (one_lane) {
            const auto bytes = static_cast<int>(bytes_for(Count{team_} * chains));
            if (team_ > 0) return detail::TeamLaunch<Real, Kernel>{kernel, ids, team_, bytes}.run(label);
        }
        const Count shared = ceil_div(ceil_div(ids.count, slots_), lane_multiple<Real>) * lane_multiple<Real>;
        const int lanes = static_cast<int>(std::clamp<Count>(shared, lane_multiple<Real>, lanes_));
        const Count slots = std::min(slots_, ceil_div(ids.count, lanes));
        const Count taken = slots * lanes;
        taken_.write({0, taken_.size()}, &taken);
        const auto [row_stride, slot_stride] = make_room(slots);
        for_items<Kokkos::LaunchBounds<detail::largest_team, detail::teams_of<Kernel>>,
                  detail::InConstantMemory>(
            label, slots,
            detail::SlotLaunch<Real, Kernel>{
                kernel, ids, lanes, slots, {memory_.data(), row_stride}, slot_stride, taken_.data()});
    }

private:
    static constexpr Count l1_bytes = 32 << 10;
    /// About the most that Kokkos 4 gives a team. Kokkos 5 gives more, but then too few warps fit at once.
    static constexpr Count team_bytes = 39 << 10;
    static constexpr Count gpu_bytes = 1 << 30;

    /// Whether neighbouring threads hold neighbouring packs of each row, so that their accesses coalesce.
    static bool interleaved() { return one_lane && !lacks_gpu(); }
    Count bytes_for(Count lanes) const { return lanes * rows_ * static_cast<Count>(sizeof(Real)); }

    /// 0 if not even a warp does.
    int largest_team_that_fits() const {
        const Count room = std::min<Count>(team_bytes, Kokkos::TeamPolicy<>::scratch_size_max(0) - 64);
        for (int threads = detail::largest_team; threads >= 32; threads /= 2) {
            if (bytes_for(Count{threads} * chains) <= room) return threads;
        }
        return 0;
    }

    /// Returns the strides of rows and of slots.
    std::pair<Count, Count> make_room(Count slots) {
        // On a CPU, a cache line between rows keeps them from sharing cache sets, and a page between threads
        // keeps one's prefetcher off the other's lines.
        const Count row_stride = interleaved() ? slots * chains : lanes_ + 64 / sizeof(Real);
        const Count slot_stride = interleaved() ? chains : rows_ * row_stride + 4096 / sizeof(Real);
        const Count size = interleaved() ? rows_ * row_stride : slots_ * slot_stride;
        if (memory_.size() < size) {
            memory_ = {};  // so that the old and the new are not both held
            memory_ = {"workspace", size};
            memory_.clear();
        }
        return {row_stride, slot_stride};
    }

    int rows_;
    Count slots_;
    int lanes_ = max_lanes;
    int team_ = 0;  // its threads, if the rows are in shared memory
    DeviceArray<Real> memory_;
    DeviceArray<Count> taken_{"particles taken", one_lane ? 0 : 1};
};

}  // namespace driftback
