#include "io/lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace driftback {
namespace {

/// Record locks, unlike flock, also work between the nodes of an NFS cluster.
struct flock whole_file() {
    struct flock request{};
    request.l_type = F_WRLCK;
    request.l_whence = SEEK_SET;
    return request;
}

}  // namespace

std::optional<FileLock> FileLock::acquire(const Path& path) {
    while (true) {
        const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (descriptor < 0) fail_to_write(path.parent_path(), errno);
        struct flock request = whole_file();
        const bool locked = fcntl(descriptor, F_SETLK, &request) == 0;
        const bool taken = !locked && (errno == EAGAIN || errno == EACCES);
        // A holder removes the file as it leaves, and a lock on a removed file excludes nobody.
        struct stat held{};
        struct stat named{};
        if (!taken && fstat(descriptor, &held) == 0 && stat(path.c_str(), &named) == 0 &&
            held.st_ino == named.st_ino) {
            return FileLock(path, descriptor, locked);
        }
        close(descriptor);
        if (taken) return std::nullopt;
    }
}

bool FileLock::is_held(const Path& path) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    struct flock request = whole_file();
    const bool held = fcntl(descriptor, F_GETLK, &request) == 0 && request.l_type != F_UNLCK;
    close(descriptor);
    return held;
}

FileLock& FileLock::operator=(FileLock&& other) noexcept {
    std::swap(path_, other.path_);
    std::swap(descriptor_, other.descriptor_);
    std::swap(enforced_, other.enforced_);
    return *this;
}

FileLock::~FileLock() {
    if (descriptor_ < 0) return;
    unlink(path_.c_str());
    close(descriptor_);
}

}  // namespace driftback
