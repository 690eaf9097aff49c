#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <utility>

#include "core/errors.hpp"
#include "io/detail/table_builder.hpp"
#include "io/text.hpp"

namespace driftback::detail {
namespace {

using Decoder = double (*)(const char*);

template <class T>
double decode(const char* bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return static_cast<double>(value);
}

struct Header {
    Decoder decoder;
    int item_bytes;
    bool big_endian;
    bool fortran_order;
    Count rows;
    Count columns;
};

/// The header is the text of a Python dictionary: {'descr': '<f8', 'fortran_order': False, 'shape': (5, 2),
/// }.
Header read_header(std::istream& stream, const Path& path) {
    const auto fail = [&](const std::string& cause) { return InputError(path.string() + ": " + cause); };
    stream.ignore(6);
    const int version = stream.get();
    stream.ignore(1);
    std::uint32_t length = 0;
    stream.read(reinterpret_cast<char*>(&length), version == 1 ? 2 : 4);
    std::string text(std::min(length, 1U << 16), '\0');
    stream.read(text.data(), std::ssize(text));
    std::erase(text, ' ');
    const auto after = [&](const std::string& start, char stop) {
        const std::size_t at = text.find(start);
        if (!stream || at == std::string::npos) throw fail("is damaged, or is not a plain array of numbers");
        const std::string rest = text.substr(at + start.size());
        return rest.substr(0, rest.find(stop));
    };

    static const std::map<std::string, Decoder> decoders = {
        {"f4", decode<float>},        {"f8", decode<double>},        {"i1", decode<std::int8_t>},
        {"i2", decode<std::int16_t>}, {"i4", decode<std::int32_t>},  {"i8", decode<std::int64_t>},
        {"u1", decode<std::uint8_t>}, {"u2", decode<std::uint16_t>}, {"u4", decode<std::uint32_t>},
        {"u8", decode<std::uint64_t>}};
    const std::string type = after("'descr':'", '\'');
    const auto decoder = decoders.find(type.empty() ? type : type.substr(1));
    if (decoder == decoders.end())
        throw fail(fmt::format("has type {}; save it as float32 or float64", quote(type)));

    Header header{
        decoder->second, type[2] - '0', type[0] == '>', after("'fortran_order':", ',') == "True", -1, 1};
    const std::string shape = after("'shape':(", ')');
    char* end = nullptr;
    header.rows = std::strtoll(shape.c_str(), &end, 10);
    if (*end == ',') ++end;
    if (*end != '\0') header.columns = std::strtoll(end, &end, 10);
    if (shape.empty() || *end != '\0' || header.rows < 0 || header.columns < 1 ||
        header.columns > max_dimension) {
        throw fail(fmt::format("has shape ({}); it must be (rows) or (rows, columns), with 1 to {} columns",
                               shape, max_dimension));
    }
    return header;
}

}  // namespace

Table read_npy(const TableRequest& request) {
    std::ifstream stream = open_input(request.path, 8 * max_table_numbers + (1 << 20));
    const Header header = read_header(stream, request.path);
    const auto d = static_cast<int>(header.columns);
    TableBuilder builder(request, default_names(d), std::vector<bool>(d, true), "row");
    builder.expect(header.rows);

    const Count start = stream.tellg();
    std::vector<char> bytes;
    for_pieces({0, header.rows}, ceil_div(1 << 20, d), [&](IdRange piece) {
        // A piece is one run of the file, or in Fortran order one run for each column.
        Points rows(piece.count, d);
        const Count runs = header.fortran_order ? d : 1;
        const Count length = piece.count * d / runs;
        bytes.resize(length * header.item_bytes);
        for (Count run = 0; run < runs; ++run) {
            stream.seekg(start + (run * header.rows + piece.first * d / runs) * header.item_bytes);
            if (!stream.read(bytes.data(), std::ssize(bytes))) builder.fail("is cut short");
            for (Count k = 0; k < length; ++k) {
                char* item = &bytes[k * header.item_bytes];
                if (header.big_endian) std::reverse(item, item + header.item_bytes);
                rows.values[k * runs + run] = header.decoder(item);
            }
        }
        builder.add_rows(rows, piece.first);
    });
    Table table = std::move(builder).finish();
    table.named = false;
    return table;
}

}  // namespace driftback::detail
