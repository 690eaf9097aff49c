#include "io/export.hpp"

#include <fmt/format.h>

#include <iterator>

#include "io/snapshot.hpp"

namespace driftback {
namespace {

/// A name stays text in a spreadsheet: one that could start a formula gets an apostrophe.
std::string header_cell(const std::string& name) {
    std::string text = name.find_first_of("=+-@\t\r") == 0 ? "'" + name : name;
    if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
    std::string cell = "\"";
    for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
    return cell + '"';
}

}  // namespace

Count export_csv(const Path& snapshot, const Path& table, Count most_rows) {
    const SnapshotReader reader(snapshot);
    const Count rows = std::min(reader.particles(), most_rows);
    const std::size_t d = reader.names().size();
    write_whole(table, [&](std::ostream& out) {
        for (std::size_t c = 0; c < d; ++c) out << header_cell(reader.names()[c]) << (c + 1 < d ? ',' : '\n');
        for_pieces({0, rows}, piece_rows(reader.dimension()), [&](IdRange piece) {
            if (!out) return;
            const Points points = reader.read(piece);
            fmt::memory_buffer text;
            for (std::size_t k = 0; k < points.values.size(); ++k) {
                with_real(reader.type(), [&]<class Real>(Real) {
                    fmt::format_to(std::back_inserter(text), "{}", static_cast<Real>(points.values[k]));
                });
                text.push_back((k + 1) % d == 0 ? '\n' : ',');
            }
            out.write(text.data(), std::ssize(text));
        });
    });
    return rows;
}

}  // namespace driftback
