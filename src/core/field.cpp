#include "core/field.hpp"

#include <Kokkos_Core.hpp>

#include <vector>

namespace driftback {
namespace {

template <class Byte, class Space>
using Bytes = Kokkos::View<Byte*, Space, Kokkos::MemoryUnmanaged>;
using Device = Kokkos::DefaultExecutionSpace::memory_space;

}  // namespace

struct Field::Memory {
    Kokkos::View<std::byte*> bytes;
};

Field::Field(const std::string& label, Scalar type, Count total, int width, IdRange owned)
    : type_(type), total_(total), width_(width), owned_(owned) {
    memory_ = std::make_unique<Memory>(Memory{Kokkos::View<std::byte*>(
        Kokkos::view_alloc(label, Kokkos::WithoutInitializing), owned.count * row_bytes())});
}

Field::Field(Field&&) noexcept = default;
Field& Field::operator=(Field&&) noexcept = default;
Field::~Field() = default;

std::byte* Field::address(Count id) const {
    return memory_->bytes.data() + (id - owned_.first) * row_bytes();
}

void Field::copy_to_host(IdRange rows, void* host) const {
    if (rows.count == 0) return;
    const Count size = rows.count * row_bytes();
    Kokkos::deep_copy(Bytes<std::byte, Kokkos::HostSpace>(static_cast<std::byte*>(host), size),
                      Bytes<const std::byte, Device>(address(rows.first), size));
}

void Field::for_host_pieces(const std::function<void(IdRange, const void*)>& visit) const {
    std::vector<std::byte> buffer;
    for_pieces(owned_, piece_rows(width_), [&](IdRange piece) {
        if constexpr (Kokkos::SpaceAccessibility<Kokkos::HostSpace, Device>::accessible) {
            visit(piece, address(piece.first));
        } else {
            buffer.resize(piece.count * row_bytes());
            copy_to_host(piece, buffer.data());
            visit(piece, buffer.data());
        }
    });
}

void Field::copy_from_host(IdRange rows, const void* host) {
    if (rows.count == 0) return;
    const Count size = rows.count * row_bytes();
    Kokkos::deep_copy(Bytes<std::byte, Device>(address(rows.first), size),
                      Bytes<const std::byte, Kokkos::HostSpace>(static_cast<const std::byte*>(host), size));
}

void Field::set_points(Count first, const Points& rows) {
    const IdRange mine = owned_.overlap({first, rows.size()});
    if (mine.count == 0) return;
    with_real(type_, [&]<class Real>(Real) {
        copy_from_host(mine, std::vector<Real>(rows[mine.first - first], rows[mine.end() - first]).data());
    });
}

Points Field::points(IdRange rows) const {
    Points result(rows.count, width_);
    if (type_ == Scalar::float64) {
        copy_to_host(rows, result.values.data());
    } else {
        std::vector<float> narrow(result.values.size());
        copy_to_host(rows, narrow.data());
        std::copy(narrow.begin(), narrow.end(), result.values.begin());
    }
    return result;
}

}  // namespace driftback
