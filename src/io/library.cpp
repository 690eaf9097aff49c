#include "io/library.hpp"

#include <fmt/format.h>
#include <hdf5.h>

#include <cstdlib>

namespace driftback {

void start_hdf5() {
    // Our files never change once they have their names, and many cluster file systems have no locks.
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

std::string hdf5_version() {
    return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

}  // namespace driftback
