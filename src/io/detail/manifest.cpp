#include "io/detail/manifest.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/errors.hpp"
#include "io/detail/checksums.hpp"
#include "parallel/digest.hpp"

namespace driftback {

NLOHMANN_JSON_SERIALIZE_ENUM(Scalar, {{Scalar::float32, "float32"}, {Scalar::float64, "float64"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Units, shift, scale)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Provenance, version, deck, names, units)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredField, name, type, rows, width, digest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, run, progress, points, fields)

namespace h5 {
namespace {

void write_bytes(hid_t file, const char* name, const std::string& text) {
    const Id dataset = create_dataset(file, name, H5T_NATIVE_UCHAR, {text.size()});
    check(H5Dwrite(dataset, H5T_NATIVE_UCHAR, H5S_ALL, H5S_ALL, H5P_DEFAULT, text.data()));
    BlockSums sums(std::ssize(text));  // for the Python package, which has no XXH3
    sums.add(0, text.data(), std::ssize(text));
    sums.store(dataset);
}

std::string read_bytes(hid_t file, const char* name) {
    const Id dataset = open_dataset(file, name);
    std::string text(check(H5Sget_simple_extent_npoints(Id(H5Dget_space(dataset)))), '\0');
    check(H5Dread(dataset, H5T_NATIVE_UCHAR, H5S_ALL, H5S_ALL, H5P_DEFAULT, text.data()));
    return text;
}

}  // namespace

void write_manifest(hid_t file, const Manifest& manifest) {
    set_attribute(file, "format", checkpoint_format);
    const std::string text = nlohmann::json(manifest).dump();
    write_bytes(file, "manifest", text);
    write_bytes(file, "manifest_checksum", hash_of(std::as_bytes(std::span(text))));
}

bool has_manifest(hid_t file) {
    return check(H5Lexists(file, "manifest", H5P_DEFAULT)) > 0;
}

Manifest read_manifest(hid_t file, const Path& path) {
    require_format(file, path, checkpoint_format);
    const std::string text = read_bytes(file, "manifest");
    if (hash_of(std::as_bytes(std::span(text))) != read_bytes(file, "manifest_checksum")) {
        throw Failure("the checksum of its manifest is wrong");
    }
    return nlohmann::json::parse(text).get<Manifest>();
}

void require_format(hid_t file, const Path& path, Count newest) {
    const std::optional<Count> format = integer_attribute(file, "format");
    if (!format) throw Failure("it has no format version");
    if (*format <= newest) return;
    throw InputError(
        fmt::format("{} has format version {}, and this driftback reads up to {}. Use a newer driftback",
                    path.string(), *format, newest));
}

}  // namespace h5
}  // namespace driftback
