#pragma once

// What lets xarray open our files as netCDF, with named dimensions.

#include "io/detail/hdf5.hpp"
#include "io/provenance.hpp"

namespace driftback::h5 {

void describe(hid_t file, Count format, const Provenance& run, const std::string& stage);

/// A dimension with no coordinate. A real one would cost xarray 16 bytes an entry to open.
Id bare_dimension(hid_t file, const std::string& name, hsize_t size);
Id dimension_of(hid_t file, const std::string& name, const std::vector<double>& coordinates);
Id dimension_of(hid_t file, const std::string& name, const std::vector<std::string>& labels);

/// A dataset over these dimensions, not yet filled.
Id variable_over(hid_t file, const std::string& name, hid_t type, const std::vector<hid_t>& dimensions);

}  // namespace driftback::h5
