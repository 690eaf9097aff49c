#include "app/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "app/compare_files.hpp"
#include "app/compare_output.hpp"
#include "app/progress.hpp"
#include "app/run_files.hpp"
#include "app/run_folder.hpp"
#include "core/errors.hpp"
#include "io/snapshot.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

constexpr int comparison_format = 1;

std::map<double, Path> snapshots_by_time(const Path& folder) {
    std::map<double, Path> snapshots;
    for (const Count number : numbers_in(folder)) {
        const Path file = folder / numbered_name(number);
        snapshots.emplace(SnapshotReader(file).time(), file);
    }
    if (snapshots.empty())
        throw InputError(folder.string() +
                         " holds no snapshots; name a stage's folder, such as runs/ring/forward");
    return snapshots;
}

Json compare_pair(const Communicator& comm, const CompareArguments& arguments, const Path& a, const Path& b,
                  const std::string& label, bool describe) {
    std::optional<std::array<PointFile, 2>> files;
    comm.together([&] { files.emplace(open_pair(arguments, a, b)); });
    for (const PointFile& file : *files) {
        if (describe) say(file.description());
    }
    return compare_files(comm, arguments, *files, label);
}

Json compare_folders(const Communicator& comm, const CompareArguments& arguments) {
    if (!arguments.plan.empty()) throw InputError("--plan needs two files, not two folders");
    std::array<std::map<double, Path>, 2> sides;
    comm.together(
        [&] { sides = {snapshots_by_time(arguments.paths[0]), snapshots_by_time(arguments.paths[1])}; });
    const double rounding = 1e-9 * sides[0].rbegin()->first;
    Json times = Json::array();
    for (const auto& [time, path] : sides[0]) {
        const auto other = sides[1].lower_bound(time - rounding);
        if (other == sides[1].end() || other->first > time + rounding) {
            say(fmt::format("{} has no partner at t = {:.6g}", path.lexically_normal().string(), time));
            continue;
        }
        times.push_back({{"time", time}});
        times.back().update(compare_pair(comm, arguments, path, other->second,
                                         fmt::format("t = {:.6g}, ", time), times.size() == 1));
    }
    if (times.empty())
        throw InputError(
            "the folders have no time in common; give both stages the same number of snapshots, from 2 up");
    return {{"times", times}};
}

/// Which of A and B is a deck, if one is.
std::optional<int> deck_side(const CompareArguments& arguments) {
    const auto is_deck = [&](int side) {
        return lower_case(Path(arguments.paths[side]).extension().string()) == ".toml";
    };
    if (!is_deck(0) && !is_deck(1)) return std::nullopt;
    if (is_deck(0) && is_deck(1))
        throw InputError("compare takes at most one deck; the other side is a file of samples");
    if (arguments.exact || !arguments.plan.empty())
        throw InputError("--exact and --plan need two files of points, since a deck's law has no rows");
    if (!arguments.weights.empty())
        throw InputError(
            "--weights needs two files of points; samples that are measured against a deck must have equal "
            "weights");
    return is_deck(0) ? 0 : 1;
}

}  // namespace

std::string compare_command(const CompareArguments& arguments) {
    const Communicator comm = Communicator::world();
    const auto folders = std::ranges::count_if(
        arguments.paths, [](const Path& path) { return std::filesystem::is_directory(path); });
    if (folders == 1) throw InputError("compare takes two files or two folders, not one of each");
    const std::optional<int> deck = deck_side(arguments);
    comm.on_root([&] {
        for (const Path path : arguments.paths) warn_if_changed(path);
        if (arguments.plan.empty()) return;
        if (!arguments.metrics.empty() && !std::ranges::contains(arguments.metrics, "w2") &&
            !std::ranges::contains(arguments.metrics, "w1"))
            throw InputError("--plan needs the metric w2 or w1");
        require_new_file(arguments.plan);
        if (!std::filesystem::is_directory(std::filesystem::absolute(arguments.plan).parent_path()))
            throw InputError("the folder of " + arguments.plan + " does not exist");
    });
    Json result = {{"format", comparison_format}, {"standardized", arguments.standardize}};
    if (deck) {
        result.update(compare_with_deck(comm, arguments, *deck));
    } else {
        result.update(folders == 2
                          ? compare_folders(comm, arguments)
                          : compare_pair(comm, arguments, arguments.paths[0], arguments.paths[1], "", true));
    }
    if (!arguments.json) return comparison_text(result);
    std::ostringstream text;
    write_json(text, result);
    return text.str() + "\n";
}

}  // namespace driftback
