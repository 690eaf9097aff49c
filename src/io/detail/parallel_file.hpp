#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/detail/hdf5.hpp"
#include "parallel/communicator.hpp"

namespace driftback::h5 {

/// Writes so many bytes of a dataset, from its byte `first` on.
using Put = std::function<void(Count first, const void* data, Count bytes)>;

/// Writes a file under its partial name, and leaves it to the caller to publish. The root alone makes its
/// structure with `outline`; then every rank writes its own part of each of `datasets`, which are contiguous,
/// with `fill(index, put)`. On failure the file is removed and every rank throws the same RunError.
void write_in_parallel(const Communicator& comm, const Path& path, const std::function<void(hid_t)>& outline,
                       const std::vector<std::string>& datasets,
                       const std::function<void(std::size_t, const Put&)>& fill);

}  // namespace driftback::h5
