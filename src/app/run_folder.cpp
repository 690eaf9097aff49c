#include "app/run_folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <span>

#include "app/progress.hpp"
#include "core/errors.hpp"
#include "deck/deck.hpp"
#include "parallel/digest.hpp"

namespace driftback {
namespace {

namespace fs = std::filesystem;

constexpr std::array subfolders = {"checkpoint", "wgan",          "reverse", "encode",
                                   "backward",   "fokker_planck", "forward"};
constexpr std::array series_stages = {"cnp", "bound", "wgan", "reverse", "train", "fokker_planck", "forward"};
constexpr std::array products = {"score.safetensors", "generator.safetensors", "critic.safetensors",
                                 "cnp.safetensors",   "predictions.csv",       "predictions.h5"};
constexpr const char* lock_name = ".lock";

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

bool is_resolved_deck(const Path& file) {
    std::string first_line;
    std::ifstream stream(file);
    std::getline(stream, first_line);
    return first_line == Deck::resolved_mark;
}

InputError in_use(const Path& folder) {
    return InputError(fmt::format("{} is in use by a job that is still running", folder.string()));
}

}  // namespace

Path RunFolder::default_path(const Path& deck, const std::vector<std::string>& overrides) {
    std::string name = deck.stem().string();
    for (const std::string& assignment : overrides) name += "_" + assignment;
    std::string safe = name.substr(0, 160);
    const auto awkward = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) == 0 &&
               std::string_view("=.,_+-").find(c) == std::string::npos;
    };
    std::replace_if(safe.begin() + std::min(std::ssize(safe), std::ssize(deck.stem().string())), safe.end(),
                    awkward, '-');
    // Different runs must not share a name.
    if (safe != name) safe += "_" + hash_of(std::as_bytes(std::span(name))).substr(0, 8);
    return Path("runs") / safe;
}

Path RunFolder::numbered(const std::string& folder, Count index) const {
    return path_ / folder / fmt::format("{:04}.h5", index);
}

std::vector<Count> RunFolder::numbers_in(const std::string& folder) const {
    std::vector<Count> numbers;
    for (const Path& file : entries_of(path_ / folder)) {
        if (is_numbered(file) && file == numbered(folder, std::stoll(file.stem())))
            numbers.push_back(std::stoll(file.stem()));
    }
    std::ranges::sort(numbers);
    return numbers;
}

std::vector<Path> RunFolder::files() const {
    std::vector<Path> files = {summary(), data_sample()};
    for (const char* stage : series_stages) files.push_back(series(stage));
    for (const char* name : products) files.push_back(path_ / name);
    files.push_back(deck());
    for (const Path& file : entries_of(path_)) {
        if (is_partial(file) && std::ranges::count(files, finished_name(file)) > 0)
            files.insert(files.begin(), file);
    }
    for (const char* folder : subfolders) {
        for (const Path& file : entries_of(path_ / folder)) {
            if (is_partial(file) && is_numbered(finished_name(file))) files.insert(files.end() - 1, file);
        }
        for (const Count index : numbers_in(folder)) files.insert(files.end() - 1, numbered(folder, index));
    }
    std::erase_if(files, [](const Path& file) { return !fs::exists(file); });
    return files;
}

void RunFolder::inspect(Reuse reuse) const {
    std::error_code ignored;
    if (!fs::exists(path_, ignored)) return;
    if (!fs::is_directory(path_)) throw InputError(path_.string() + " is not a folder");
    if (!lock_ && FileLock::is_held(path_ / lock_name)) throw in_use(path_);
    const auto counts = [](const Path& entry) { return entry.filename() != lock_name; };
    if (reuse == Reuse::refuse && std::ranges::any_of(entries_of(path_), counts)) {
        throw InputError(
            fmt::format("{} is not empty. Pass --resume to go on with its run, --overwrite to replace it, "
                        "or --out for another folder",
                        path_.string()));
    }
    if (is_resolved_deck(deck())) return;
    for (const Path& file : files()) {
        if (is_partial(file)) continue;
        throw InputError(
            fmt::format("{} is in the way, and the folder has no deck.toml that shows it to be a run's. "
                        "Move it, or pass --out for another folder",
                        file.string()));
    }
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

void RunFolder::clear(bool partial_only) const {
    for (const Path& file : files()) {
        if (!partial_only || is_partial(file)) fs::remove(file);
    }
    std::error_code not_empty;
    for (const char* folder : subfolders) {
        if (fs::is_directory(fs::symlink_status(path_ / folder))) fs::remove(path_ / folder, not_empty);
    }
}

void RunFolder::keep_checkpoints(Count count) const {
    const std::vector<Count> numbers = checkpoints();
    for (Count k = 0; k < std::ssize(numbers) - count; ++k) fs::remove(checkpoint(numbers[k]));
    clear(true);
}

}  // namespace driftback
