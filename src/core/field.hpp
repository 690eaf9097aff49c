#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "core/ids.hpp"
#include "core/points.hpp"

namespace driftback {

enum class Scalar { float32, float64, int32 };

constexpr Count size_of(Scalar type) {
    return type == Scalar::float64 ? 8 : 4;
}

/// Calls `visit` with a zero of the floating-point type that `precision` names.
template <class Visit>
decltype(auto) with_real(Scalar precision, const Visit& visit) {
    return precision == Scalar::float32 ? visit(0.0F) : visit(0.0);
}

/// This rank's part of a named global array of `total` rows, in the memory that kernels use.
/// Rows are addressed by their global ids.
class Field {
public:
    Field(std::string name, Scalar type, Count total, int width, IdRange owned);
    Field(Field&&) noexcept;
    Field& operator=(Field&&) noexcept;
    ~Field();

    const std::string& name() const { return name_; }
    Scalar type() const { return type_; }
    Count total() const { return total_; }
    int width() const { return width_; }
    IdRange owned() const { return owned_; }
    Count row_bytes() const { return width_ * size_of(type_); }

    /// The rows in a piece that is copied to the host at once: whole bundles, a few megabytes.
    Count piece_rows() const;

    /// The address of a row, for kernels only.
    template <class T>
    T* device_row(Count id) {
        return reinterpret_cast<T*>(address(id));
    }

    void copy_to_host(IdRange rows, void* host) const;
    void copy_from_host(IdRange rows, const void* host);

    /// Rows of a floating-point field, widened to double.
    Points points(IdRange rows) const;

private:
    struct Memory;
    std::byte* address(Count id) const;

    std::string name_;
    Scalar type_;
    Count total_;
    int width_;
    IdRange owned_;
    std::unique_ptr<Memory> memory_;
};

}  // namespace driftback
