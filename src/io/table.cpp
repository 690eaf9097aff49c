#include "io/table.hpp"

#include <utility>

#include "io/detail/table_builder.hpp"
#include "io/snapshot.hpp"

namespace driftback {
namespace {

Table read_snapshot(const TableRequest& request) {
    const SnapshotReader reader(request.path);
    detail::TableBuilder builder(request, reader.names(), std::vector<bool>(reader.names().size(), true),
                                 "row");
    builder.expect(reader.particles());
    for_pieces({0, reader.particles()}, piece_rows(reader.dimension()),
               [&](IdRange piece) { builder.add_rows(reader.read(piece), piece.first); });
    return std::move(builder).finish();
}

}  // namespace

Table read_table(const TableRequest& request) {
    std::string start(6, '\0');
    open_input(request.path, Count{1} << 62).read(start.data(), std::ssize(start));
    if (start.starts_with("\x89HDF")) return read_snapshot(request);
    if (start == "\x93NUMPY") return detail::read_npy(request);
    return detail::read_delimited(request);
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
