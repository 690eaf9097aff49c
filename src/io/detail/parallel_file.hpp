#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/detail/hdf5.hpp"
#include "parallel/communicator.hpp"

namespace driftback::h5 {

/// Writes so many bytes of a dataset, from its byte `first` on.
using Put = std::function<void(Count first, const void* data, Count bytes)>;

struct Contents {
    std::function<void(hid_t)> outline;                 // makes the file's structure, on the root alone
    std::vector<std::string> datasets;                  // contiguous ones, of which each rank writes its part
    std::function<void(std::size_t, const Put&)> fill;  // by their index
    bool with_checksums = true;
};

/// Writes a file under its partial name, and leaves it to the caller to publish. On failure the file is
/// removed and every rank throws the same RunError.
void write_in_parallel(const Communicator& comm, const Path& path, const Contents& contents);

}  // namespace driftback::h5
