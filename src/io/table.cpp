#include "io/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/errors.hpp"
#include "io/detail/checksums.hpp"
#include "io/detail/readers.hpp"
#include "io/detail/table_builder.hpp"
#include "io/snapshot.hpp"
#include "io/text.hpp"
#include "io/text_file.hpp"

namespace driftback {
namespace {

constexpr std::string_view npy_start = "\x93NUMPY";

/// Names the formats that are not read, by how they start.
void refuse_other_formats(const Path& path) {
    constexpr const char* save = "save the table as CSV or .npy";
    constexpr const char* unpack = "unpack it first";
    using Format = std::array<std::string_view, 3>;
    static constexpr std::array formats = {
        Format{"PK\x03\x04", "a zip archive, such as .npz, .xlsx or PyTorch's",
               "unzip an .npz to get its .npy files, or save the table as CSV"},
        Format{"\xD0\xCF\x11\xE0", "an Excel workbook", save},
        Format{"PAR1\x15", "Parquet", save},
        Format{"ARROW1", "Feather", save},
        Format{"\x80\x02", "a pickle", save},
        Format{"\x80\x03", "a pickle", save},
        Format{"\x80\x04", "a pickle", save},
        Format{"\x80\x05", "a pickle", save},
        Format{"MATLAB 5.0 MAT", "a MAT-file", save},
        Format{"MATLAB 7.3 MAT", "a MAT-file", save},
        Format{"CDF\x01", "classic netCDF", "convert it with nccopy -4"},
        Format{"CDF\x02", "classic netCDF", "convert it with nccopy -4"},
        Format{"SIMPLE  =", "FITS", save},
        Format{"ITEM: ", "a LAMMPS dump", "save the rows of one frame under a header of their names"},
        Format{"[{\"", "JSON", save},
        Format{"{\"", "JSON", save},
        Format{"BZh9", "packed with bzip2", unpack},
        Format{"\xFD\x37zXZ", "packed with xz", unpack},
        Format{"\x28\xB5\x2F\xFD", "packed with Zstandard", unpack},
        Format{hdf5_start, "HDF5 packed with gzip", unpack},
        Format{npy_start, "an .npy packed with gzip", unpack}};
    std::string line;
    TextFile(path, Count{1} << 62).read_line(line, 16);
    for (const auto& [start, name, remedy] : formats) {
        if (line.starts_with(start))
            throw InputError(fmt::format("{}: is {}, which is not read; {}", path.string(), name, remedy));
    }
}

}  // namespace

std::string Table::columns() const {
    return listed(names) + (left_out.empty() ? "" : "; left out " + listed(left_out));
}

std::string Table::description(Count rows) const {
    std::string text = fmt::format("{} of {}", counted(rows, "row"), columns());
    if (skipped > 0) text += fmt::format("; skipped {} with a missing value", counted(skipped, "row"));
    if (commented_rows > 0) text += fmt::format("; skipped {} commented out", counted(commented_rows, "row"));
    if (remarks > 0) text += fmt::format("; skipped {} of title or comment", counted(remarks, "line"));
    return text;
}

Path file_of_table(const Path& path) {
    std::error_code ignored;
    const std::string& text = path.native();
    if (std::filesystem::exists(path, ignored)) return path;
    for (std::size_t colon = text.find(':'); colon != std::string::npos; colon = text.find(':', colon + 1)) {
        if (std::filesystem::is_regular_file(text.substr(0, colon), ignored)) return text.substr(0, colon);
    }
    return path;
}

bool is_snapshot(const Path& path) {
    if (file_of_table(path) != path || !first_bytes(path, 4).starts_with(hdf5_start)) return false;
    try {
        return h5::integer_attribute(h5::open_checked(path), "format").has_value();
    } catch (const h5::Failure& failure) {
        throw h5::unreadable(path, failure);
    }
}

Table read_table(const TableRequest& request, const SnapshotReader& snapshot, IdRange rows) {
    detail::TableBuilder builder(request, detail::columns_of_numbers(snapshot.names()), "row");
    builder.expect(rows.count);
    for_pieces(rows, piece_rows(snapshot.dimension()),
               [&](IdRange piece) { builder.add_rows(snapshot.read(piece), piece.first); });
    return std::move(builder).finish();
}

Table read_table(const TableRequest& request) {
    if (is_snapshot(request.path)) {
        const SnapshotReader snapshot(request.path);
        return read_table(request, snapshot, {0, snapshot.particles()});
    }
    const Path file = file_of_table(request.path);
    const std::string start = first_bytes(file, npy_start.size());
    const std::string inner =
        request.path.native().substr(std::min(file.native().size() + 1, request.path.native().size()));
    if (start.starts_with(hdf5_start)) return detail::read_hdf5(request, file, inner);
    if (start == npy_start) return detail::read_npy(request);
    refuse_other_formats(file);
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
