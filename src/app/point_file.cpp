#include "app/point_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "app/progress.hpp"
#include "core/errors.hpp"
#include "io/snapshot.hpp"
#include "io/text.hpp"
#include "model/units.hpp"

namespace driftback {
namespace {

std::vector<std::string> in_lower_case(std::vector<std::string> names) {
    for (std::string& name : names) name = lower_case(name);
    return names;
}

/// A file that lacks the column of weights has equal ones.
PointFile open_one(const CompareArguments& arguments, const Path& path,
                   const std::vector<std::string>& columns) {
    return PointFile({path, columns, arguments.weights, arguments.decimal_comma, "", true});
}

/// The file, opened again if need be, with its columns in the order of another's.
PointFile matched(const CompareArguments& arguments, PointFile file, const Path& other,
                  const std::vector<std::string>& names, bool other_named) {
    const std::vector<std::string> first = in_lower_case(names);
    const std::vector<std::string> second = in_lower_case(file.names());
    const bool named = other_named && file.named();
    if (first == second) return file;
    if (named && std::ranges::is_permutation(first, second)) return open_one(arguments, file.path(), names);
    if (first.size() != second.size() ||
        (named && std::ranges::find_first_of(first, second) != first.end())) {
        throw InputError(fmt::format("{} has the columns {}, but {} has {}. Choose some with --columns",
                                     other.string(), listed(names), file.path().string(), file.columns()));
    }
    say(fmt::format("matching columns by position: {} with {}", listed(names), listed(file.names())));
    return file;
}

}  // namespace

PointFile::PointFile(TableRequest request)
    : request_(std::move(request)),
      snapshot_(is_snapshot(request_.path) ? std::make_shared<SnapshotReader>(request_.path) : nullptr),
      table_(snapshot_ ? read_table(request_, *snapshot_, {0, 1}) : read_table(request_)),
      size_(snapshot_ ? snapshot_->particles() : table_.cloud.points.size()),
      lengths_(dimension(), 1) {}

std::string PointFile::description() const {
    return fmt::format("{}: {}", path().string(), table_.description(size_));
}

Cloud PointFile::read(IdRange rows) const {
    const auto weights = table_.cloud.weights.begin();
    Cloud cloud = snapshot_
                      ? read_table(request_, *snapshot_, rows).cloud
                      : Cloud{table_.cloud.points.slice(rows), {weights + rows.first, weights + rows.end()}};
    for (Count i = 0; i < cloud.points.size(); ++i) {
        for (int c = 0; c < dimension(); ++c) cloud.points[i][c] /= lengths_[c];
    }
    return cloud;
}

CloudSource PointFile::source() const {
    return {dimension(), size_, snapshot_ != nullptr, [this](IdRange rows) { return read(rows); }};
}

std::array<PointFile, 2> open_pair(const CompareArguments& arguments, const Path& a, const Path& b) {
    std::array files = {open_one(arguments, a, arguments.columns), open_one(arguments, b, arguments.columns)};
    if (!arguments.weights.empty() && !files[0].weighted() && !files[1].weighted()) {
        throw InputError(fmt::format("neither {} nor {} has a column {} for --weights", a.string(),
                                     b.string(), quote(arguments.weights)));
    }
    for (const PointFile& file : files) {
        if (!arguments.weights.empty() && !file.weighted())
            say(fmt::format("{} has no column {}, so its rows have equal weights", file.path().string(),
                            quote(arguments.weights)));
        if (!file.named() && !arguments.columns.empty())
            say(fmt::format("{} has no header, so its columns are x, y, z, or x1, x2, … in their order",
                            file.path().string()));
    }
    files[1] = matched(arguments, std::move(files[1]), a, files[0].names(), files[0].named());
    if (!arguments.standardize) return files;
    std::vector<double> lengths =
        Units::standardising(distinct(files[0].head((1 << 22) / files[0].dimension()))).scale;
    for (double& length : lengths) length = length > 0 ? length : 1;
    for (PointFile& file : files) file.set_units(lengths);
    return files;
}

PointFile open_like(const CompareArguments& arguments, const Path& path, const Path& deck,
                    const std::vector<std::string>& names, bool named) {
    PointFile file = open_one(arguments, path, arguments.columns);
    const std::vector<std::string> own = in_lower_case(file.names());
    const auto has = [&](const std::string& name) { return std::ranges::contains(own, lower_case(name)); };
    // Columns that the user has chosen for a typed law come in that order.
    if (file.named() && (named || arguments.columns.empty()) && std::ranges::all_of(names, has))
        return own == in_lower_case(names) ? std::move(file) : open_one(arguments, path, names);
    return matched(arguments, std::move(file), deck, names,
                   named && names != default_names(static_cast<int>(names.size())));
}

}  // namespace driftback
