#pragma once

#include <Kokkos_Core.hpp>

#include <string>

#include "core/backend.hpp"
#include "core/portable.hpp"

namespace driftback {

/// The threads that run kernels at one time.
inline Count kernel_threads() {
    return lacks_gpu() ? host_threads() : Kokkos::DefaultExecutionSpace().concurrency();
}

/// Calls `kernel(i)` for i = 0, …, count − 1 where kernels run, and waits for it. `Traits` are those of a
/// Kokkos policy.
template <class... Traits, class Kernel>
void for_items(const std::string& label, Count count, const Kernel& kernel) {
#ifdef KOKKOS_ENABLE_CUDA
    if (lacks_gpu()) return for_each_threaded(label, count, [&](Count i) { kernel(i); });
#endif
    Kokkos::parallel_for(label, Kokkos::RangePolicy<Kokkos::IndexType<Count>, Traits...>(0, count), kernel);
    Kokkos::fence(label);
}

}  // namespace driftback
