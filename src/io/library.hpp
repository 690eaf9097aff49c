#pragma once

#include <string>

namespace driftback {

/// Must come before MPI starts. HDF5 otherwise hooks its clean-up to the end of MPI, and that clean-up
/// crashes once the close of a file has failed, as on a full disk.
void start_hdf5();

std::string hdf5_version();

}  // namespace driftback
