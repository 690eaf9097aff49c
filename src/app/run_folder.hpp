#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "deck/deck.hpp"
#include "io/file_list.hpp"
#include "io/lock.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

enum class Reuse { refuse, resume, overwrite };

/// The numbers of the snapshots or checkpoints in a folder, whoever wrote them, in rising order.
std::vector<Count> numbers_in(const Path& folder);

bool is_resolved_deck(const Path& file);

/// Warns if a run wrote this file, and it is no longer as written.
void warn_if_changed(const Path& file);

/// The folder of a run, which removes and replaces only what the run wrote. The root uses it to look and to
/// change things; any rank may ask it for names.
class RunFolder {
public:
    explicit RunFolder(Path path) : path_(std::move(path)) {}
    RunFolder(const RunFolder&) = delete;
    RunFolder& operator=(const RunFolder&) = delete;
    ~RunFolder();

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

    /// Learns which files are the run's, which all that follows needs. Throws an InputError if the folder is
    /// in use, or holds what `reuse` does not allow to be touched. `source` is the deck's own file.
    void inspect(Reuse reuse, const Deck& deck, const Path& source);

    bool owns(const Path& file) const { return list_->owns(file); }
    bool has_snapshot(const Path& file) const { return owns(file) || spared_.contains(file); }
    bool lists(const Path& file) const { return owns(file) || list_->has_changed(file); }
    /// Every file that the run wrote, in an order in which they can be removed: what is left is always a run.
    std::vector<Path> files() const;
    /// Whether its last job died without leaving.
    bool was_abandoned() const;
    /// A name for the next one, after all that are there.
    Count next_checkpoint() const;

    /// Creates the folder and holds it until this object dies.
    void claim();
    /// Removes what `reuse` does not keep. Returns a note if another build or processor has worked on the
    /// rest.
    std::optional<std::string> start(Reuse reuse);
    /// Gives a name to the file that `write_partial` makes under its partial one. Collective.
    void write(const Communicator& comm, const Path& file, const std::function<void()>& write_partial);
    void write_text(const Communicator& comm, const Path& file,
                    const std::function<void(std::ostream&)>& text);
    /// If it is the run's.
    void remove(const Path& file);
    /// Removes all but the newest so many.
    void keep_checkpoints(Count count);

private:
    void adopt_unlisted_run();
    void spare_snapshots(const Deck& deck);
    void require_room(const Deck& deck) const;
    /// Why a file cannot be written, if it cannot.
    std::optional<std::string> obstacle_to(const Path& file) const;

    Path path_;
    std::optional<FileLock> lock_;
    std::optional<FileList> list_;
    std::set<Path> spared_;
    bool changed_ = false;  // the list is then written afresh at the end
};

}  // namespace driftback
