#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "io/files.hpp"

namespace driftback {

/// The list that a run keeps of the files that it wrote, and of the builds that wrote them. A file is entered
/// before it gets its name, so the list is complete whenever the job dies.
class FileList {
public:
    /// Reads that of a folder, if it has one. Lines that make no sense are passed over.
    explicit FileList(Path folder);

    Path path() const { return folder_ / ".driftback-files"; }
    /// Whether there was one to read.
    bool found() const { return found_; }
    /// Whether this is a list, or one that was cut short as it was written.
    static bool is_list(const Path& file);

    /// Whether the file is one that the run wrote, or began to write. A link never is. An HDF5 file need only
    /// begin or end as it did, so that a huge one is known quickly and a damaged one is still the run's.
    bool owns(const Path& file) const;
    /// Whether the run wrote a file of this name, and something else is there now.
    bool has_changed(const Path& file) const;

    // These change the list in memory, until `save`.
    void adopt(const Path& file);
    void adopt_partial(const Path& file) { partial_.insert(key_of(file)); }
    void forget(const Path& file);
    void forget_all();
    std::set<std::string> builds;

    void save() const;
    /// Enters a file that is about to be written under its partial name.
    void begin(const Path& file);
    /// Enters its contents, and gives it its name.
    void finish(const Path& file);

private:
    /// The size, and the checksums of its start and of its end.
    using Fingerprint = std::array<Count, 3>;

    static Fingerprint fingerprint_of(const Path& contents, const Path& name, Count written_size);
    static std::string line_of(const std::string& key, const Fingerprint& fingerprint);
    std::string key_of(const Path& file) const;

    Path folder_;
    bool found_ = false;
    std::multimap<std::string, Fingerprint> files_;  // a job may die between two versions of one
    std::set<std::string> partial_;
};

}  // namespace driftback
