#include "io/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/errors.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

/// Runs `call` on an open descriptor. A file system that does not support it is no error.
void with_descriptor(const Path& path, int flags, const std::function<int(int)>& call) {
    const int descriptor = open(path.c_str(), flags | O_CLOEXEC);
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

void make_folder(const Path& path) {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (error) fail_to_write(path, error.value());
}

Path partial_name(const Path& path) {
    return path.string() + ".partial";
}

void publish(const Path& path) {
    with_descriptor(partial_name(path), O_RDONLY, fsync);
    if (std::rename(partial_name(path).c_str(), path.c_str()) != 0) fail_to_write(path, errno);
    with_descriptor(std::filesystem::absolute(path).parent_path(), O_RDONLY | O_DIRECTORY, fsync);
}

void reserve_space(const Path& path, Count bytes) {
    with_descriptor(path, O_WRONLY, [&](int descriptor) { return fallocate(descriptor, 0, 0, bytes); });
}

void write_whole(const Path& path, const std::function<void(std::ostream&)>& write) {
    try {
        std::ofstream stream(partial_name(path), std::ios::binary);
        if (!stream) fail_to_write(path, errno);
        write(stream);
        stream.close();
        if (!stream) fail_to_write(path, errno);
        publish(path);
    } catch (...) {
        unlink(partial_name(path).c_str());
        throw;
    }
}

void fail_to_write(const Path& path, int error_number) {
    throw RunError(fmt::format("cannot write {}: {}", path.string(), std::strerror(error_number)));
}

}  // namespace driftback
