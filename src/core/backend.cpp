#include "core/backend.hpp"

#include <Kokkos_Core.hpp>

#include <atomic>
#include <exception>
#include <vector>

namespace driftback {

Backend::Backend(int threads, [[maybe_unused]] int rank_on_node) {
    Kokkos::InitializationSettings settings;
    settings.set_disable_warnings(true);
    if (threads > 0) settings.set_num_threads(threads);
#ifdef KOKKOS_ENABLE_CUDA
    if (Kokkos::num_devices() > 0) settings.set_device_id(rank_on_node % Kokkos::num_devices());
#endif
    Kokkos::initialize(settings);
}

Backend::~Backend() {
    Kokkos::finalize();
}

std::string backend_name() {
    std::string name = Kokkos::DefaultExecutionSpace::name();
#if defined(KOKKOS_ENABLE_CUDA)
#elif defined(DRIFTBACK_ONE_LANE)
    name += ", one lane";
#elif defined(__AVX512F__)
    name += ", AVX-512";
#elif defined(__AVX2__)
    name += ", AVX2";
#endif
    return name;
}

std::string kokkos_version() {
    return std::to_string(KOKKOS_VERSION_MAJOR) + "." + std::to_string(KOKKOS_VERSION_MINOR) + "." +
           std::to_string(KOKKOS_VERSION_PATCH);
}

std::optional<Count> free_gpu_memory() {
#ifdef KOKKOS_ENABLE_CUDA
    std::size_t free = 0;
    std::size_t total = 0;
    if (cudaMemGetInfo(&free, &total) == cudaSuccess) return static_cast<Count>(free);
#endif
    return std::nullopt;
}

int host_threads() {
    return Kokkos::DefaultHostExecutionSpace().concurrency();
}

void for_thread_parts(const std::string& label, Count count, const std::function<void(int, IdRange)>& body) {
    const int parts = host_threads();
    std::vector<std::exception_ptr> errors(parts);
    Kokkos::parallel_for(label, Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>(0, parts),
                         [&](int part) {
                             try {
                                 body(part, even_part(count, part, parts));
                             } catch (...) {
                                 errors[part] = std::current_exception();
                             }
                         });
    Kokkos::DefaultHostExecutionSpace().fence(label);
    for (const std::exception_ptr& error : errors) {
        if (error) std::rethrow_exception(error);
    }
}

void for_each_threaded(const std::string& label, Count count, const std::function<void(Count)>& body) {
    std::atomic<Count> next = 0;
    for_thread_parts(label, count, [&](int, IdRange) {
        for (Count i = next++; i < count; i = next++) body(i);
    });
}

}  // namespace driftback
