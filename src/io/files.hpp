#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <ostream>

#include "core/ids.hpp"

namespace driftback {

using Path = std::filesystem::path;

/// Opens a user's file, or throws an InputError that says why not.
std::ifstream open_input(const Path& path, Count most_bytes);

/// Up to so many. It fails like `open_input`.
std::string first_bytes(const Path& path, std::size_t count);

/// The CRC-32 of some bytes of a file, as far as it has them, going on from `sum`.
std::uint32_t checksum_of(std::istream& file, IdRange bytes, std::uint32_t sum = 0);

/// Whether anything has this name, even a link that leads nowhere.
bool is_taken(const Path& path);

/// Whether it is a file, and not a link to one.
bool is_plain_file(const Path& path);

/// For a file that the user names for output. Throws an InputError if it would replace anything.
void require_new_file(const Path& path);

/// Creates a folder and those above it.
void make_folder(const Path& path);

/// Where a file is written before it gets its name.
Path partial_name(const Path& path);

/// Creates that file, empty. It never replaces or follows what is there.
void create_partial(const Path& path);

/// Syncs the partial file, gives it its name, and syncs the folder: it appears whole or not at all.
void publish(const Path& path);

/// Waits until a file is on the disk.
void sync_file(const Path& path);

void append_line(const Path& path, const std::string& line);

/// Sets aside the disk space of an existing file, so that a full disk shows before anything is written.
void reserve_space(const Path& path, Count bytes);

/// Writes a file under its partial name, which is removed on failure.
void write_partial(const Path& path, const std::function<void(std::ostream&)>& write);

/// Throws a RunError for a failed system call on `path`.
[[noreturn]] void fail_to_write(const Path& path, int error_number);

}  // namespace driftback
