#include "io/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "core/errors.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

/// Runs `call` on an open descriptor. A file system that does not support it is no error.
void with_descriptor(const Path& path, int flags, const std::function<int(int)>& call) {
    const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0666);
    if (descriptor < 0) fail_to_write(path, errno);
    const int error = call(descriptor) == 0 ? 0 : errno;
    close(descriptor);
    if (error != 0 && error != EOPNOTSUPP && error != EINVAL) fail_to_write(path, error);
}

}  // namespace

std::ifstream open_input(const Path& path, Count most_bytes) {
    std::error_code error;
    const auto size = static_cast<Count>(std::filesystem::file_size(path, error));
    if (error) throw InputError(fmt::format("cannot read {}: {}", path.string(), error.message()));
    if (size > most_bytes) {
        throw InputError(fmt::format("{} has {}; the limit is {}", path.string(),
                                     format_bytes(static_cast<double>(size)),
                                     format_bytes(static_cast<double>(most_bytes))));
    }
    std::ifstream stream(path, std::ios::binary);
    if (!stream) throw InputError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
    return stream;
}

std::string first_bytes(const Path& path, std::size_t count) {
    std::string start(count, '\0');
    start.resize(open_input(path, Count{1} << 62).read(start.data(), std::ssize(start)).gcount());
    return start;
}

std::uint32_t checksum_of(std::istream& file, IdRange bytes, std::uint32_t sum) {
    file.clear();
    file.seekg(bytes.first);
    std::vector<char> buffer(std::min(bytes.count, Count{1} << 20));
    for (Count left = bytes.count; left > 0 && file; left -= file.gcount()) {
        file.read(buffer.data(), std::min(left, std::ssize(buffer)));
        sum = crc32_z(sum, reinterpret_cast<const Bytef*>(buffer.data()), file.gcount());
    }
    return sum;
}

bool is_taken(const Path& path) {
    std::error_code ignored;
    return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

bool is_plain_file(const Path& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(std::filesystem::symlink_status(path, ignored));
}

void require_new_file(const Path& path) {
    for (const Path& name : {path, partial_name(path)}) {
        if (is_taken(name))
            throw InputError(name.string() + " exists already; remove it or choose another name");
    }
}

void make_folder(const Path& path) {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (error) fail_to_write(path, error.value());
}

Path partial_name(const Path& path) {
    return path.string() + ".partial";
}

void create_partial(const Path& path) {
    with_descriptor(partial_name(path), O_WRONLY | O_CREAT | O_EXCL, [](int) { return 0; });
}

void sync_file(const Path& path) {
    with_descriptor(path, O_RDONLY, fsync);
}

void append_line(const Path& path, const std::string& line) {
    if (!(std::ofstream(path, std::ios::app) << line << '\n' << std::flush)) fail_to_write(path, errno);
}

void publish(const Path& path) {
    sync_file(partial_name(path));
    if (std::rename(partial_name(path).c_str(), path.c_str()) != 0) fail_to_write(path, errno);
    with_descriptor(std::filesystem::absolute(path).parent_path(), O_RDONLY | O_DIRECTORY, fsync);
}

void reserve_space(const Path& path, Count bytes) {
    with_descriptor(path, O_WRONLY, [&](int descriptor) { return fallocate(descriptor, 0, 0, bytes); });
}

void write_partial(const Path& path, const std::function<void(std::ostream&)>& write) {
    create_partial(path);
    try {
        std::ofstream stream(partial_name(path), std::ios::binary);
        if (!stream) fail_to_write(path, errno);
        write(stream);
        stream.close();
        if (!stream) fail_to_write(path, errno);
    } catch (...) {
        unlink(partial_name(path).c_str());
        throw;
    }
}

void fail_to_write(const Path& path, int error_number) {
    throw RunError(fmt::format("cannot write {}: {}", path.string(), std::strerror(error_number)));
}

}  // namespace driftback
