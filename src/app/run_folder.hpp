#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/files.hpp"
#include "io/lock.hpp"

namespace driftback {

enum class Reuse { refuse, resume, overwrite };

/// The names of a run's files, and the rules for a folder that holds something already. One rank uses it to
/// look and to change things; any may ask it for names.
class RunFolder {
public:
    explicit RunFolder(Path path) : path_(std::move(path)) {}

    /// runs/<deck name>, with the overrides in the name.
    static Path default_path(const Path& deck, const std::vector<std::string>& overrides);

    const Path& path() const { return path_; }
    Path deck() const { return path_ / "deck.toml"; }
    Path summary() const { return path_ / "summary.json"; }
    /// A snapshot or, in the folder `checkpoint`, a checkpoint.
    Path numbered(const std::string& folder, Count index) const;

    /// The numbers of the finished files in one of its folders, in rising order.
    std::vector<Count> numbers_in(const std::string& folder) const;
    /// Every file that a run wrote, in an order in which they can be removed: what is left is always a run.
    std::vector<Path> files() const;

    /// Throws an InputError if the folder is in use, or holds what `reuse` does not allow to be touched.
    void inspect(Reuse reuse) const;
    /// Creates the folder and holds it until this object dies.
    void claim();
    /// Removes what a run wrote, or only what one left half written.
    void clear(bool partial_only) const;

private:
    Path path_;
    std::optional<FileLock> lock_;
};

}  // namespace driftback
