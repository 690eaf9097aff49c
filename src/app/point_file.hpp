#pragma once

#include <array>
#include <memory>

#include "app/compare.hpp"
#include "io/table.hpp"
#include "transport/quantise.hpp"

namespace driftback {

/// One side of a comparison. A table is held whole, but a snapshot is read as it is needed, so it may be of
/// any size.
class PointFile {
public:
    explicit PointFile(TableRequest request);

    const Path& path() const { return request_.path; }
    const std::vector<std::string>& names() const { return table_.names; }
    int dimension() const { return static_cast<int>(table_.names.size()); }
    Count size() const { return size_; }
    Count skipped() const { return table_.skipped; }
    bool named() const { return table_.named; }
    bool weighted() const { return table_.weighted; }

    /// Those that are taken and those that are left out, in words.
    std::string columns() const { return table_.columns(); }
    /// Its name, its size and its columns, in a line.
    std::string description() const;

    Cloud read(IdRange rows) const;
    /// Every row of a table, or up to so many of a snapshot, whose rows are independent draws.
    Cloud head(Count most) const { return read({0, snapshot_ ? std::min(most, size_) : size_}); }
    CloudSource source() const;

    /// Divides each column by a length from now on.
    void set_units(std::vector<double> lengths) { lengths_ = std::move(lengths); }

private:
    TableRequest request_;
    std::shared_ptr<const SnapshotReader> snapshot_;  // if it is one
    Table table_;                                     // of a snapshot, the first row
    Count size_;
    std::vector<double> lengths_;
};

/// The two files with their columns matched: by name, or if they share none or one has no header, by
/// position. It does not communicate.
std::array<PointFile, 2> open_pair(const CompareArguments& arguments, const Path& a, const Path& b);

/// A file with the columns of a deck's data, which are `named` if they come from a table.
PointFile open_like(const CompareArguments& arguments, const Path& path, const Path& deck,
                    const std::vector<std::string>& names, bool named);

}  // namespace driftback
