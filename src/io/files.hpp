#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <ostream>

#include "core/ids.hpp"

namespace driftback {

using Path = std::filesystem::path;

/// Opens a user's file, or throws an InputError that says why not.
std::ifstream open_input(const Path& path, Count most_bytes);

/// Creates a folder and those above it.
void make_folder(const Path& path);

/// Where a file is written before it gets its name.
Path partial_name(const Path& path);

/// Syncs the partial file, gives it its name, and syncs the folder: it appears whole or not at all.
void publish(const Path& path);

/// Sets aside the disk space of an existing file, so that a full disk shows before anything is written.
void reserve_space(const Path& path, Count bytes);

/// Writes and publishes a file.
void write_whole(const Path& path, const std::function<void(std::ostream&)>& write);

/// Throws a RunError for a failed system call on `path`.
[[noreturn]] void fail_to_write(const Path& path, int error_number);

}  // namespace driftback
