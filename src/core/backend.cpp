#include "core/backend.hpp"

#include <Kokkos_Core.hpp>

#include <omp.h>

#include <atomic>
#include <exception>
#include <vector>

namespace driftback {

#ifdef KOKKOS_ENABLE_CUDA
constexpr bool built_for_gpu = true;

/// Kokkos's own count aborts where there is no driver.
static cudaError_t gpu_status() {
    static const cudaError_t status = [] {
        int count = 0;
        return cudaGetDeviceCount(&count);
    }();
    return status;
}

bool kernels_on_gpu() {
    return gpu_status() == cudaSuccess;
}
#else
constexpr bool built_for_gpu = false;

bool kernels_on_gpu() {
    return false;
}
#endif

bool lacks_gpu() {
    return built_for_gpu && !kernels_on_gpu();
}

Backend::Backend(int threads, int rank_on_node) {
    if (lacks_gpu()) {
        if (threads > 0) omp_set_num_threads(threads);
        return;
    }
    Kokkos::InitializationSettings settings;
    settings.set_disable_warnings(true);
    if (threads > 0) settings.set_num_threads(threads);
    if (kernels_on_gpu()) settings.set_device_id(rank_on_node % Kokkos::num_devices());
    Kokkos::initialize(settings);
}

Backend::~Backend() {
    if (!lacks_gpu()) Kokkos::finalize();
}

std::string backend_name() {
    std::string name = Kokkos::DefaultExecutionSpace::name();
#if defined(KOKKOS_ENABLE_CUDA)
    return kernels_on_gpu() ? name : name + ", with no GPU (" + cudaGetErrorString(gpu_status()) + ")";
#elif defined(DRIFTBACK_ONE_LANE)
    return name + ", one lane";
#elif defined(__AVX512F__)
    return name + ", AVX-512";
#elif defined(__AVX2__)
    return name + ", AVX2";
#else
    return name;
#endif
}

std::string kokkos_version() {
    return std::to_string(KOKKOS_VERSION_MAJOR) + "." + std::to_string(KOKKOS_VERSION_MINOR) + "." +
           std::to_string(KOKKOS_VERSION_PATCH);
}

std::optional<Count> free_gpu_memory() {
#ifdef KOKKOS_ENABLE_CUDA
    std::size_t free = 0;
    std::size_t total = 0;
    if (kernels_on_gpu() && cudaMemGetInfo(&free, &total) == cudaSuccess) return static_cast<Count>(free);
#endif
    return std::nullopt;
}

int host_threads() {
    return lacks_gpu() ? omp_get_max_threads() : Kokkos::DefaultHostExecutionSpace().concurrency();
}

void for_thread_parts(const std::string& label, Count count, const std::function<void(int, IdRange)>& body) {
    static thread_local bool nested = false;
    if (nested) return body(0, {0, count});
    const int parts = host_threads();
    std::vector<std::exception_ptr> errors(parts);
    const auto run = [&](int part) {
        nested = true;
        try {
            body(part, even_part(count, part, parts));
        } catch (...) {
            errors[part] = std::current_exception();
        }
        nested = false;
    };
    if (lacks_gpu()) {
#pragma omp parallel for
        for (int part = 0; part < parts; ++part) run(part);
    } else {
        Kokkos::parallel_for(label, Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>(0, parts), run);
        Kokkos::DefaultHostExecutionSpace().fence(label);
    }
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
