#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include "core/errors.hpp"
#include "io/detail/numbers.hpp"
#include "io/detail/readers.hpp"
#include "io/detail/table_builder.hpp"
#include "io/text.hpp"

namespace driftback::detail {
namespace {

using Decoder = double (*)(const char*);

template <class T>
double decode(const char* bytes) {
    return static_cast<double>(number_at<T>(bytes));
}

struct Header {
    Decoder decoder;
    int item_bytes;
    bool big_endian;
    bool fortran_order;
    Count rows;
    int columns;
};

/// The header is the text of a Python dictionary: {'descr': '<f8', 'fortran_order': False, 'shape': (5, 2),
/// }.
Header read_header(std::istream& stream, const TableRequest& request) {
    const auto fail = [&](const std::string& cause) {
        return InputError(request.path.string() + ": " + cause);
    };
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
        {"f4", decode<float>},
        {"f8", decode<double>},
        {"i1", decode<std::int8_t>},
        {"i2", decode<std::int16_t>},
        {"i4", decode<std::int32_t>},
        {"i8", decode<std::int64_t>},
        {"u1", decode<std::uint8_t>},
        {"u2", decode<std::uint16_t>},
        {"u4", decode<std::uint32_t>},
        {"u8", decode<std::uint64_t>},
        {"b1", decode<std::uint8_t>},
        {"f2", half_at},
        {"f" + std::to_string(sizeof(long double)), decode<long double>}};
    if (text.contains("'descr':["))
        throw fail("is a structured array; save numpy.lib.recfunctions.structured_to_unstructured of it");
    const std::string type = after("'descr':'", '\'');
    const auto decoder = decoders.find(type.empty() ? type : type.substr(1));
    if (decoder == decoders.end())
        throw fail(fmt::format("has type {}, which is not one of real numbers", quote(type)));

    std::istringstream lengths(after("'shape':(", ')'));
    std::vector<Count> shape;
    for (Count n = 0; lengths >> n && n >= 0; lengths.ignore()) shape.push_back(n);
    if (!lengths.eof()) throw fail("is damaged: its shape cannot be read");
    const int columns = columns_of_shape(request, shape);
    return {decoder->second, std::stoi(type.substr(2)),
            type[0] == '>',  after("'fortran_order':", ',') == "True",
            shape[0],        columns};
}

}  // namespace

Table read_npy(const TableRequest& request) {
    std::ifstream stream = open_input(request.path, 16 * max_table_numbers + (1 << 20));
    const Header header = read_header(stream, request);
    const int d = header.columns;
    TableBuilder builder(request, columns_of_numbers(default_names(d)), "row");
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
