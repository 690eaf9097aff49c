#include "io/export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "io/snapshot.hpp"
#include "io/text.hpp"

namespace driftback {

std::string header_cell(const std::string& name) {
    std::string text = name.find_first_of("=+-@\t\r") == 0 ? "'" + name : name;
    if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
    std::string cell = "\"";
    for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
    return cell + '"';
}

std::string export_csv(const Path& snapshot, const Path& table, Count most_rows) {
    const SnapshotReader reader(snapshot);
    const Count rows = std::min(reader.particles(), most_rows);
    const std::size_t d = reader.names().size();
    const std::vector<std::string> extra_names = reader.extra_names();
    write_partial(table, [&](std::ostream& out) {
        for (std::size_t c = 0; c < d; ++c) out << (c > 0 ? "," : "") << header_cell(reader.names()[c]);
        for (const std::string& name : extra_names) out << ',' << name;
        out << '\n';
        for_pieces({0, rows}, piece_rows(reader.dimension()), [&](IdRange piece) {
            if (!out) return;
            const Points points = reader.read(piece);
            std::vector<Points> extras(extra_names.size());
            std::ranges::transform(extra_names, extras.begin(),
                                   [&](const std::string& name) { return reader.extra(name, piece); });
            fmt::memory_buffer text;
            for (std::size_t k = 0; k < points.values.size(); ++k) {
                with_real(reader.type(), [&]<class Real>(Real) {
                    fmt::format_to(std::back_inserter(text), "{}", static_cast<Real>(points.values[k]));
                });
                for (std::size_t e = 0; e < extras.size() && (k + 1) % d == 0; ++e) {
                    const double value = extras[e].values[k / d];
                    text.append(std::isnan(value) ? "," : fmt::format(",{}", value));
                }
                text.push_back((k + 1) % d == 0 ? '\n' : ',');
            }
            out.write(text.data(), std::ssize(text));
        });
    });
    publish(table);
    std::vector<std::string> names = reader.names();
    names.insert(names.end(), extra_names.begin(), extra_names.end());
    return counted(rows, "row") + " of " + listed(names);
}

}  // namespace driftback
