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
    Path data_sample() const { return path_ / "data_sample.h5"; }
    /// A stage's snapshot.
    Path numbered(const std::string& folder, Count index) const;
    Path series(const std::string& stage) const { return path_ / (stage + "_series.h5"); }
    Path checkpoint(Count index) const { return numbered("checkpoint", index); }

    /// The numbers of the finished files in one of its folders, in rising order.
    std::vector<Count> numbers_in(const std::string& folder) const;
    std::vector<Count> checkpoints() const { return numbers_in("checkpoint"); }
    /// Every file that a run wrote, in an order in which they can be removed: what is left is always a run.
    std::vector<Path> files() const;

    /// Throws an InputError if the folder is in use, or holds what `reuse` does not allow to be touched.
    void inspect(Reuse reuse) const;
    /// Whether its last job died without leaving. Only meaningful once `inspect` has found it not in use.
    bool was_abandoned() const;
    /// Creates the folder and holds it until this object dies.
    void claim();
    /// Removes what a run wrote, or only what one left half written.
    void clear(bool partial_only) const;
    /// Removes all but the newest so many.
    void keep_checkpoints(Count count) const;

private:
    Path path_;
    std::optional<FileLock> lock_;
};

}  // namespace driftback
