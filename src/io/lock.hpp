#pragma once

#include <optional>
#include <utility>

#include "io/files.hpp"

namespace driftback {

/// An advisory lock that the system drops when the process dies, so that a killed job never leaves one
/// behind. On a file system that has no locks, it is always granted.
class FileLock {
public:
    /// Empty if another process holds it.
    static std::optional<FileLock> acquire(const Path& path);
    /// Creates nothing.
    static bool is_held(const Path& path);

    FileLock(FileLock&& other) noexcept
        : path_(std::move(other.path_)),
          descriptor_(std::exchange(other.descriptor_, -1)),
          enforced_(other.enforced_) {}
    FileLock& operator=(FileLock&& other) noexcept;
    ~FileLock();

    bool enforced() const { return enforced_; }

private:
    FileLock(Path path, int descriptor, bool enforced)
        : path_(std::move(path)), descriptor_(descriptor), enforced_(enforced) {}

    Path path_;
    int descriptor_;
    bool enforced_;
};

}  // namespace driftback
