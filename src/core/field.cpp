#include "core/field.hpp"

#include <vector>

#include "core/backend.hpp"

namespace driftback {

Count kernel_piece_rows(int width) {
    return piece_rows(width) * (kernels_on_gpu() ? 64 : 1);
}

Field::Field(const std::string& label, Scalar type, Count total, int width, IdRange owned)
    : type_(type), total_(total), width_(width), owned_(owned), bytes_(label, owned.count * row_bytes()) {}

void Field::copy_to_host(IdRange rows, void* host) const {
    if (rows.count > 0) bytes_.read(bytes_of(rows), static_cast<std::byte*>(host));
}

void Field::for_host_pieces(const std::function<void(IdRange, const void*)>& visit) const {
    std::vector<std::byte> buffer;
    for_pieces(owned_, piece_rows(width_), [&](IdRange piece) {
        if (!kernels_on_gpu()) return visit(piece, address(piece.first));
        buffer.resize(piece.count * row_bytes());
        copy_to_host(piece, buffer.data());
        visit(piece, buffer.data());
    });
}

void Field::copy_from_host(IdRange rows, const void* host) {
    if (rows.count > 0) bytes_.write(bytes_of(rows), static_cast<const std::byte*>(host));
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
