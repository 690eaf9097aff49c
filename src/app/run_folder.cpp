#include "app/run_folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>
#include <span>

#include "app/build.hpp"
#include "app/progress.hpp"
#include "app/run_files.hpp"
#include "core/errors.hpp"
#include "io/snapshot.hpp"
#include "io/text_file.hpp"
#include "parallel/digest.hpp"

namespace driftback {
namespace {

namespace fs = std::filesystem;

constexpr std::array subfolders = {"checkpoint", "wgan",          "reverse", "encode",
                                   "backward",   "fokker_planck", "forward"};
constexpr const char* lock_name = ".lock";
constexpr std::string_view report_mark = R"(<meta name="generator" content="driftback-post">)";

std::vector<Path> entries_of(const Path& folder) {
    std::error_code absent;
    std::vector<Path> entries(fs::directory_iterator(folder, absent), fs::directory_iterator());
    std::ranges::sort(entries);
    return entries;
}

bool is_numbered(const Path& file) {
    const std::string stem = file.stem().string();
    return file.extension() == ".h5" && stem.size() >= 4 && stem.size() <= 12 &&
           std::ranges::all_of(stem, [](unsigned char c) { return std::isdigit(c) != 0; });
}

/// The file that a partial one is to become, or else itself. A killed job of 0.2.0 or before also leaves
/// two of Open MPI's for each rank beside a partial one.
Path finished_name(const Path& file) {
    const Path kind = file.stem().extension();
    const Path own = kind == ".data" || kind == ".metadata" ? file.stem().stem() : file.filename();
    return own == partial_name(own.stem()) ? file.parent_path() / own.stem() : file;
}

bool is_partial(const Path& file) {
    return finished_name(file) != file;
}

/// Whether it is a file, and not a link, that has this near its start.
bool is_marked(const Path& file, std::string_view mark) {
    return is_plain_file(file) && first_bytes(file, 256).contains(mark);
}

std::string in_the_way(
    const Path& file,
    const std::string& cause = "is not in .driftback-files, the list of what a run wrote here") {
    return fmt::format("{} is in the way, and {}. Move it, or pass --out for another folder", file.string(),
                       cause);
}

InputError in_use(const Path& folder) {
    return InputError(fmt::format("{} is in use by a job that is still running", folder.string()));
}

}  // namespace

std::vector<Count> numbers_in(const Path& folder) {
    std::vector<Count> numbers;
    for (const Path& file : entries_of(folder)) {
        if (is_numbered(file) && file.filename() == numbered_name(std::stoll(file.stem())))
            numbers.push_back(std::stoll(file.stem()));
    }
    std::ranges::sort(numbers);
    return numbers;
}

bool is_resolved_deck(const Path& file) {
    return is_marked(file, Deck::resolved_mark);
}

void warn_if_changed(const Path& file) {
    std::error_code absent;
    const Path whole = fs::canonical(file, absent);
    if (!absent && FileList(whole.parent_path()).has_changed(whole))
        say(fmt::format("warning: {} has been edited or damaged since its run wrote it", file.string()));
}

RunFolder::~RunFolder() {
    try {
        if (changed_) list_->save();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the list stands, with more lines
    }
}

Path RunFolder::default_path(const Path& deck, const std::vector<std::string>& overrides) {
    std::string name = deck.stem().string();
    for (const std::string& assignment : overrides) name += "_" + assignment;
    std::string safe = name.substr(0, 160);
    const auto awkward = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) == 0 && !std::string_view("=.,_+-").contains(c);
    };
    std::replace_if(safe.begin() + std::min(std::ssize(safe), std::ssize(deck.stem().string())), safe.end(),
                    awkward, '-');
    // Different runs must not share a name.
    if (safe != name) safe += "_" + hash_of(std::as_bytes(std::span(name))).substr(0, 8);
    return Path("runs") / safe;
}

Path RunFolder::numbered(const std::string& folder, Count index) const {
    return path_ / folder / numbered_name(index);
}

std::vector<Path> RunFolder::files() const {
    std::vector<Path> files = {summary()};
    std::ranges::remove_copy_if(entries_of(path_), std::back_inserter(files),
                                [&](const Path& file) { return file == summary() || file == deck(); });
    for (const char* folder : subfolders)
        std::ranges::copy(entries_of(path_ / folder), std::back_inserter(files));
    files.push_back(deck());
    std::erase_if(files, [&](const Path& file) { return !owns(file); });
    return files;
}

/// Folders of 0.2.0 and before have no list. Their files are those that their deck would have written.
void RunFolder::adopt_unlisted_run() {
    std::set<Path> names;
    for (const Path& name : files_of(Deck::load(deck()))) names.insert(path_ / name);
    const auto consider = [&](const Path& folder) {
        for (const Path& file : entries_of(folder)) {
            const Path name = finished_name(file);
            if (!names.contains(name) && !(folder == path_ / "checkpoint" && is_numbered(name))) continue;
            if (is_partial(file)) {
                list_->adopt_partial(file);
            } else if (is_marked(file, file.extension() == ".h5" ? hdf5_start
                                                                 : (file == summary() ? "\"format\"" : ""))) {
                list_->adopt(file);
            }
        }
    };
    consider(path_);
    for (const char* folder : subfolders) {
        if (!fs::is_symlink(path_ / folder)) consider(path_ / folder);
    }
    list_->builds.insert("one that left no record, as 0.2.0 does");
}

std::optional<std::string> RunFolder::obstacle_to(const Path& file) const {
    if (list_->has_changed(file))
        return in_the_way(file, "has been edited, replaced or damaged since the run wrote it");
    for (const Path& name : {file, partial_name(file)}) {
        if (is_taken(name) && !owns(name)) return in_the_way(name);
    }
    return std::nullopt;
}

/// A snapshot that the user has annotated, compressed or moved behind a link is theirs, but still serves.
void RunFolder::spare_snapshots(const Deck& deck) {
    const std::set<std::string> decks = {
        deck.to_toml(),
        owns(this->deck()) ? TextFile(this->deck(), Count{1} << 62).read_all() : deck.to_toml()};
    for (const Path& name : files_of(deck)) {
        const Path file = path_ / name;
        if (!(name.has_parent_path() || file == data_sample()) || owns(file) || !is_marked(file, hdf5_start))
            continue;
        try {
            if (decks.contains(deck_in(file))) spared_.insert(file);
        } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it is then in the way
        }
    }
}

void RunFolder::require_room(const Deck& deck) const {
    const std::vector<Path> names = files_of(deck);
    std::set<Path> folders = {path_ / "checkpoint"};
    for (const Path& name : names) {
        if (name.has_parent_path()) folders.insert(path_ / name.parent_path());
    }
    for (const Path& folder : folders) {
        std::error_code ignored;
        if (is_taken(folder) && !fs::is_directory(folder, ignored))
            throw InputError(in_the_way(folder, "is not a folder"));
    }
    for (const Path& name : names) {
        if (spared_.contains(path_ / name)) continue;
        if (const auto obstacle = obstacle_to(path_ / name)) throw InputError(*obstacle);
    }
}

void RunFolder::inspect(Reuse reuse, const Deck& deck, const Path& source) {
    list_.emplace(path_);
    std::error_code ignored;
    if (!fs::exists(path_, ignored)) return;
    if (!fs::is_directory(path_)) throw InputError(path_.string() + " is not a folder");
    const Path lock = path_ / lock_name;
    if (is_taken(lock) && !(is_plain_file(lock) && fs::is_empty(lock))) throw InputError(in_the_way(lock));
    if (!lock_ && FileLock::is_held(lock)) throw in_use(path_);
    if (reuse == Reuse::refuse &&
        std::ranges::any_of(entries_of(path_), [&](const Path& entry) { return entry != lock; })) {
        throw InputError(
            fmt::format("{} is not empty. Pass --resume to go on with its run, --overwrite to replace it, "
                        "or --out for another folder",
                        path_.string()));
    }
    for (const Path& file : {list_->path(), partial_name(list_->path())}) {
        if (is_taken(file) && !FileList::is_list(file))
            throw InputError(in_the_way(file, "is damaged or not a run's list of files"));
    }
    if (is_resolved_deck(this->deck())) {
        if (!list_->found()) adopt_unlisted_run();
        // One who edits the resolved deck and runs it in its folder loses nothing: it is resolved again.
        if (fs::equivalent(source, this->deck(), ignored)) list_->adopt(this->deck());
    }
    if (reuse == Reuse::resume) spare_snapshots(deck);
    if (reuse != Reuse::resume || !owns(summary())) return require_room(deck);
    if (list_->has_changed(this->deck())) throw InputError(*obstacle_to(this->deck()));
}

bool RunFolder::was_abandoned() const {
    return fs::exists(path_ / lock_name);
}

void RunFolder::claim() {
    make_folder(path_);
    lock_ = FileLock::acquire(path_ / lock_name);
    if (!lock_) throw in_use(path_);
    if (!lock_->enforced())
        say("warning: this file system has no locks, so a second job in this folder would not be noticed");
}

Count RunFolder::next_checkpoint() const {
    Count next = 0;
    for (const Path& file : entries_of(path_ / "checkpoint")) {
        const Path name = finished_name(file);
        if (is_numbered(name)) next = std::max<Count>(next, std::stoll(name.stem()) + 1);
    }
    return next;
}

std::optional<std::string> RunFolder::start(Reuse reuse) {
    const std::vector<Path> own = files();
    const auto is_result = [&](const Path& file) { return !is_partial(file) && file != deck(); };
    const Path report = path_ / "report.html";  // it would show the wrong run
    if (reuse == Reuse::overwrite && !own.empty() && is_marked(report, report_mark)) fs::remove(report);
    for (const Path& file : own) {
        if (reuse == Reuse::overwrite || is_partial(file)) remove(file);
    }
    if (reuse == Reuse::overwrite) list_->forget_all();
    if (std::ranges::none_of(own, is_result)) list_->builds.clear();
    const std::string build = build_and_processor();
    list_->builds.insert(build);
    list_->save();
    changed_ = true;
    if (list_->builds.size() == 1) return std::nullopt;
    std::set<std::string> others = list_->builds;
    others.erase(build);
    return fmt::format(
        "The bits may differ from those of an unbroken run, since a part of it was run by another "
        "build or kind of processor: {}. This is {}.",
        fmt::join(others, "; "), build);
}

void RunFolder::write(const Communicator& comm, const Path& file,
                      const std::function<void()>& write_partial) {
    const auto require_free = [&](const std::optional<std::string>& obstacle) {
        if (obstacle) throw RunError(*obstacle);
    };
    comm.on_root([&] {
        require_free(obstacle_to(file));
        make_folder(file.parent_path());
        list_->begin(file);
    });
    write_partial();
    comm.on_root([&] {
        require_free(obstacle_to(file));
        list_->finish(file);
    });
}

void RunFolder::write_text(const Communicator& comm, const Path& file,
                           const std::function<void(std::ostream&)>& text) {
    write(comm, file, [&] { comm.on_root([&] { driftback::write_partial(file, text); }); });
}

void RunFolder::remove(const Path& file) {
    if (!owns(file)) return;
    fs::remove(file);
    list_->forget(file);
    changed_ = true;
    std::error_code not_empty;
    if (file.lexically_relative(path_).has_parent_path() && !fs::is_symlink(file.parent_path()))
        fs::remove(file.parent_path(), not_empty);
}

void RunFolder::keep_checkpoints(Count count) {
    std::vector<Count> numbers = numbers_in(path_ / "checkpoint");
    std::erase_if(numbers, [&](Count number) { return !owns(checkpoint(number)); });
    for (Count k = 0; k < std::ssize(numbers) - count; ++k) remove(checkpoint(numbers[k]));
}

}  // namespace driftback
