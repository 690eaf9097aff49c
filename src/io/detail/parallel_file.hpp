#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/detail/hdf5.hpp"
#include "parallel/communicator.hpp"

namespace driftback::h5 {

/// Writes a file under its partial name, and leaves it to the caller to publish. The root alone makes its
/// structure with `outline`; then every rank opens `datasets` and writes its own rows to each with `fill`.
/// On failure the file is removed and every rank throws the same RunError.
void write_in_parallel(const Communicator& comm, const Path& path, const std::function<void(hid_t)>& outline,
                       const std::vector<std::string>& datasets,
                       const std::function<void(std::size_t, hid_t)>& fill);

}  // namespace driftback::h5
