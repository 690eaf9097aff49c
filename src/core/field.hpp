#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>

#include "core/device_array.hpp"
#include "core/ids.hpp"
#include "core/points.hpp"

namespace driftback {

enum class Scalar { float32, float64 };

constexpr Count size_of(Scalar type) {
    return type == Scalar::float64 ? 8 : 4;
}

/// Calls `visit` with a zero of the floating-point type that `precision` names.
template <class Visit>
decltype(auto) with_real(Scalar precision, const Visit& visit) {
    return precision == Scalar::float32 ? visit(0.0F) : visit(0.0);
}

/// The rows of this width that are handled at once on the host: whole bundles, a few megabytes.
constexpr Count piece_rows(int width) {
    return ceil_div(ceil_div(Count{1} << 19, width), bundle_size) * bundle_size;
}

/// The same for work that stays where kernels run. A GPU needs far more to be busy.
Count kernel_piece_rows(int width);

/// This rank's part of a global array of `total` rows, in the memory that kernels use.
/// Rows are addressed by their global ids.
class Field {
public:
    Field(const std::string& label, Scalar type, Count total, int width, IdRange owned);

    Scalar type() const { return type_; }
    Count total() const { return total_; }
    int width() const { return width_; }
    IdRange owned() const { return owned_; }
    Count row_bytes() const { return width_ * size_of(type_); }

    /// The address of a row, for kernels only.
    template <class T>
    T* device_row(Count id) {
        return reinterpret_cast<T*>(address(id));
    }
    template <class T>
    const T* device_row(Count id) const {
        return reinterpret_cast<const T*>(address(id));
    }

    /// Shows `visit` the owned rows on the host, a piece at a time. They are copied only from a GPU.
    void for_host_pieces(const std::function<void(IdRange, const void*)>& visit) const;
    void copy_from_host(IdRange rows, const void* host);

    /// Rows of a floating-point field, widened to double.
    Points points(IdRange rows) const;
    /// Sets the rows from `first` on, as far as they are owned, rounding to the field's type.
    void set_points(Count first, const Points& rows);

private:
    IdRange bytes_of(IdRange rows) const {
        return {(rows.first - owned_.first) * row_bytes(), rows.count * row_bytes()};
    }
    std::byte* address(Count id) const { return bytes_.data() + bytes_of({id, 0}).first; }
    void copy_to_host(IdRange rows, void* host) const;

    Scalar type_;
    Count total_;
    int width_;
    IdRange owned_;
    DeviceArray<std::byte> bytes_;
};

/// Arrays by name.
using State = std::map<std::string, Field>;

}  // namespace driftback
