#include "io/file_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <string_view>
#include <utility>

namespace driftback {
namespace {

constexpr std::string_view list_heading = "# The files that driftback wrote in this folder, in format 1.\n";
constexpr Count hdf5_window = 1 << 15;

Count bytes_in(const Path& file) {
    return static_cast<Count>(std::filesystem::file_size(file));
}

}  // namespace

FileList::FileList(Path folder) : folder_(std::move(folder)) {
    if (!is_list(path())) return;
    std::ifstream stream(path());
    for (std::string line; std::getline(stream, line);) {
        found_ = true;
        std::istringstream words(line);
        std::string kind;
        std::string rest;
        Fingerprint fingerprint{};
        if (words >> kind && kind == "file")
            words >> fingerprint[0] >> std::hex >> fingerprint[1] >> fingerprint[2];
        if (!std::getline(words.ignore(), rest) || fingerprint[0] < 0) continue;
        if (kind == "build") builds.insert(rest);
        if (kind == "partial") partial_.insert(rest);
        if (kind != "file") continue;
        files_.emplace(rest, fingerprint);
        partial_.erase(partial_name(rest));
    }
}

bool FileList::is_list(const Path& file) {
    return is_plain_file(file) && list_heading.starts_with(first_bytes(file, list_heading.size()));
}

/// A file behind a link to a folder is known by where both folders really are. So a link that is turned, or a
/// copy of the run, has no claim on it.
std::string FileList::key_of(const Path& file) const {
    const Path name = file.lexically_relative(folder_);
    if (!name.has_parent_path() || !std::filesystem::is_symlink(file.parent_path())) return name;
    return fmt::format("{} -> {}", std::filesystem::weakly_canonical(folder_).string(),
                       (std::filesystem::weakly_canonical(file.parent_path()) / file.filename()).string());
}

FileList::Fingerprint FileList::fingerprint_of(const Path& contents, const Path& name, Count written_size) {
    const Count window = name.extension() == ".h5" ? std::min(written_size / 2, hdf5_window) : written_size;
    std::ifstream stream(contents, std::ios::binary);
    return {bytes_in(contents), checksum_of(stream, {0, window}),
            checksum_of(stream, {written_size - window, window})};
}

bool FileList::owns(const Path& file) const {
    if (!is_plain_file(file)) return false;
    // A job may have died between entering a file and giving it its name.
    const Path name = file.extension() == ".partial" ? file.parent_path() / file.stem() : file;
    const auto [first, last] = files_.equal_range(key_of(name));
    return partial_.contains(key_of(file)) || std::any_of(first, last, [&](const auto& entry) {
               const Fingerprint& then = entry.second;
               const Fingerprint now = fingerprint_of(file, name, then[0]);
               return file.extension() == ".h5" ? now[1] == then[1] || now[2] == then[2] : now == then;
           });
}

bool FileList::has_changed(const Path& file) const {
    return files_.contains(key_of(file)) && is_taken(file) && !owns(file);
}

void FileList::adopt(const Path& file) {
    forget(file);
    files_.emplace(key_of(file), fingerprint_of(file, file, bytes_in(file)));
}

void FileList::forget(const Path& file) {
    files_.erase(key_of(file));
    partial_.erase(key_of(file));
}

void FileList::forget_all() {
    files_.clear();
    partial_.clear();
    builds.clear();
}

std::string FileList::line_of(const std::string& key, const Fingerprint& fingerprint) {
    return fmt::format("file {} {:08x} {:08x} {}", fingerprint[0], fingerprint[1], fingerprint[2], key);
}

void FileList::save() const {
    if (is_list(partial_name(path()))) std::filesystem::remove(partial_name(path()));
    write_partial(path(), [&](std::ostream& out) {
        out << list_heading;
        for (const std::string& build : builds) out << "build " << build << '\n';
        for (const auto& [key, fingerprint] : files_) out << line_of(key, fingerprint) << '\n';
        for (const std::string& key : partial_) {
            if (key.starts_with('/') || is_taken(folder_ / key)) out << "partial " << key << '\n';
        }
    });
    publish(path());
}

void FileList::begin(const Path& file) {
    adopt_partial(partial_name(file));
    append_line(path(), "partial " + key_of(partial_name(file)));
}

void FileList::finish(const Path& file) {
    const Path partial = partial_name(file);
    const Fingerprint fingerprint = fingerprint_of(partial, file, bytes_in(partial));
    append_line(path(), line_of(key_of(file), fingerprint));
    sync_file(path());
    publish(file);
    forget(partial);
    forget(file);
    files_.emplace(key_of(file), fingerprint);
}

}  // namespace driftback
