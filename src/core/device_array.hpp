#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "core/ids.hpp"

namespace driftback {
namespace detail {

/// Aligned to a cache line.
void* device_allocate(const std::string& label, Count bytes);
void device_free(void* device);
void device_clear(void* device, Count bytes);
void copy_to_device(void* device, const void* host, Count bytes);
void copy_to_host(void* host, const void* device, Count bytes);

}  // namespace detail

/// An array in the memory that kernels use. It starts with no values.
template <class T>
class DeviceArray {
public:
    DeviceArray() = default;
    DeviceArray(const std::string& label, Count size)
        : data_(static_cast<T*>(detail::device_allocate(label, bytes_of(size)))), size_(size) {}

    Count size() const { return size_; }
    /// For kernels only.
    T* data() const { return data_.get(); }

    void clear() const { detail::device_clear(data(), bytes_of(size_)); }
    void write(IdRange range, const T* host) const {
        detail::copy_to_device(data() + range.first, host, bytes_of(range.count));
    }
    void read(IdRange range, T* host) const {
        detail::copy_to_host(host, data() + range.first, bytes_of(range.count));
    }
    std::vector<T> to_host() const {
        std::vector<T> host(size_);
        read({0, size_}, host.data());
        return host;
    }

private:
    struct Free {
        void operator()(T* data) const { detail::device_free(data); }
    };

    static Count bytes_of(Count size) { return size * static_cast<Count>(sizeof(T)); }

    std::unique_ptr<T, Free> data_;
    Count size_ = 0;
};

/// A copy of host numbers where kernels can read it, rounded to `To`.
template <class To, class Container>
DeviceArray<To> to_device(const std::string& label, const Container& values) {
    DeviceArray<To> array(label, std::ssize(values));
    if constexpr (std::is_same_v<To, typename Container::value_type>) {
        array.write({0, array.size()}, values.data());
    } else {
        array.write({0, array.size()}, std::vector<To>(values.begin(), values.end()).data());
    }
    return array;
}

}  // namespace driftback
