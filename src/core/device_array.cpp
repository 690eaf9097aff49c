#include "core/device_array.hpp"

#include <Kokkos_Core.hpp>

#include <cstddef>
#include <cstring>
#include <new>

#include "core/backend.hpp"

namespace driftback::detail {
namespace {

using Device = Kokkos::DefaultExecutionSpace::memory_space;
constexpr std::align_val_t cache_line{64};

template <class Space>
auto bytes_at(const void* data, Count bytes) {
    return Kokkos::View<std::byte*, Space, Kokkos::MemoryUnmanaged>(
        static_cast<std::byte*>(const_cast<void*>(data)), bytes);
}

template <class To, class From>
void copy_bytes(void* to, const void* from, Count bytes) {
    if (bytes == 0) return;
    if (kernels_on_gpu()) return Kokkos::deep_copy(bytes_at<To>(to, bytes), bytes_at<From>(from, bytes));
    std::memcpy(to, from, bytes);
}

}  // namespace

void* device_allocate(const std::string& label, Count bytes) {
    if (bytes == 0) return nullptr;
    return kernels_on_gpu() ? Kokkos::kokkos_malloc<Device>(label, bytes) : ::operator new(bytes, cache_line);
}

void device_free(void* device) {
    if (kernels_on_gpu()) return Kokkos::kokkos_free<Device>(device);
    ::operator delete(device, cache_line);
}

void device_clear(void* device, Count bytes) {
    if (bytes == 0) return;
    if (kernels_on_gpu()) return Kokkos::deep_copy(bytes_at<Device>(device, bytes), std::byte{});
    // Each thread is the first to touch its own part, which puts that in its own bank of memory.
    for_thread_parts("clear", bytes, [&](int, IdRange part) {
        std::memset(static_cast<std::byte*>(device) + part.first, 0, part.count);
    });
}

void copy_to_device(void* device, const void* host, Count bytes) {
    copy_bytes<Device, Kokkos::HostSpace>(device, host, bytes);
}

void copy_to_host(void* host, const void* device, Count bytes) {
    copy_bytes<Kokkos::HostSpace, Device>(host, device, bytes);
}

}  // namespace driftback::detail
