#include "io/table.hpp"

#include <algorithm>
#include <utility>

#include "io/detail/table_builder.hpp"
#include "io/snapshot.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

Table read_snapshot(const TableRequest& request) {
    const SnapshotReader reader(request.path);
    detail::TableBuilder builder(request, reader.names(), std::vector<bool>(reader.names().size(), true),
                                 "row");
    const IdRange rows = request.rows.value_or(IdRange{0, reader.particles()});
    builder.expect(rows.count);
    for_pieces(rows, piece_rows(reader.dimension()),
               [&](IdRange piece) { builder.add_rows(reader.read(piece), piece.first); });
    return std::move(builder).finish();
}

std::string first_bytes(const Path& path) {
    std::string start(6, '\0');
    open_input(path, Count{1} << 62).read(start.data(), std::ssize(start));
    return start;
}

}  // namespace

bool is_snapshot(const Path& path) {
    return first_bytes(path).starts_with("\x89HDF");
}

Table read_table(const TableRequest& request) {
    if (is_snapshot(request.path)) return read_snapshot(request);
    if (first_bytes(request.path) == "\x93NUMPY") return detail::read_npy(request);
    return detail::read_delimited(request);
}

std::string plain_label(std::string_view label) {
    if (label.ends_with('.')) label.remove_suffix(1);
    const std::size_t digits = std::min(label.find_first_not_of("0123456789"), label.size());
    const bool whole =
        digits == label.size() ||
        (label[digits] == '.' && label.find_first_not_of('0', digits + 1) == std::string_view::npos);
    if (digits == 0 || !whole) return lower_case(label);
    const std::size_t zeros = std::min(label.find_first_not_of('0'), digits - 1);
    return std::string(label.substr(zeros, digits - zeros));
}

std::vector<std::string> default_names(int dimension) {
    std::vector<std::string> names;
    names.reserve(dimension);
    for (int c = 0; c < dimension; ++c) {
        names.push_back(dimension <= 3 ? std::string(1, "xyz"[c]) : "x" + std::to_string(c + 1));
    }
    return names;
}

}  // namespace driftback
