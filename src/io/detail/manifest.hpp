#pragma once

#include <optional>

#include "io/checkpoint.hpp"
#include "io/detail/hdf5.hpp"

namespace driftback::h5 {

/// Stores the manifest as JSON text with a checksum. Variable-length strings are avoided: HDF5 keeps them in
/// a heap that has no checksum, and it can crash on a damaged one.
void write_manifest(hid_t file, const Manifest& manifest);

bool has_manifest(hid_t file);

/// Throws a Failure if it is damaged, and an InputError if its format is too new.
Manifest read_manifest(hid_t file, const Path& path);

/// Throws an InputError if the file's `format` attribute is above `newest`.
void require_format(hid_t file, const Path& path, Count newest);

}  // namespace driftback::h5
