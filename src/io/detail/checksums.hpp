#pragma once

// Two kinds of CRC-32 guard a file of results. Each variable has those of its values in an attribute, so they
// hold in a compressed or annotated copy too. A trailer after HDF5's last byte has one of all other bytes,
// because HDF5 has none on its strings, and can hang on damaged ones. Any tool that rewrites the file drops
// it.

#include <cstdint>
#include <string>
#include <vector>

#include "core/errors.hpp"
#include "io/detail/hdf5.hpp"
#include "parallel/communicator.hpp"

namespace driftback::h5 {

/// The checksums of a dataset's blocks, from pieces that any ranks write in any order.
class BlockSums {
public:
    explicit BlockSums(Count bytes);

    void add(Count first, const void* data, Count bytes);
    /// Collective.
    void combine(const Communicator& comm);
    /// Creates the attribute, or fills it in.
    void store(hid_t dataset) const;

private:
    Count bytes_;
    std::vector<std::uint64_t> sums_;
};

/// Appends the trailer to a closed file. `variables` are the bytes that have checksums of their own.
void append_trailer(const Path& path, std::vector<IdRange> variables);

/// Throws a Failure if the file has a trailer that does not match.
Id open_checked(const Path& path);

/// The error for a file that could not be read.
InputError unreadable(const Path& path, const Failure& failure);

/// A dataset whose blocks are verified once each, if it has checksums. A mismatch is a Failure.
class CheckedDataset {
public:
    CheckedDataset(hid_t file, const std::string& name);

    hid_t id() const { return id_; }
    /// The blocks that hold these rows of a dataset of shape (1, rows, …).
    void verify(IdRange rows) const;
    void verify_all() const;

private:
    void verify_bytes(IdRange bytes) const;

    Id id_;
    std::string name_;
    Count bytes_ = 0;
    int axis_ = 0;  // the first that is longer than 1
    Count row_bytes_ = 0;
    mutable std::vector<std::string> unverified_;  // the checksum of each block, or nothing once it has held
};

}  // namespace driftback::h5
