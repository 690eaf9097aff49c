#include "io/detail/dimensions.hpp"

#include <fmt/format.h>
#include <hdf5_hl.h>

namespace driftback::h5 {

void describe(hid_t file, Count format, const Provenance& run, const std::string& stage) {
    set_attribute(file, "format", format);
    set_attribute(file, "version", run.version);
    set_attribute(file, "stage", stage);
    set_attribute(file, "deck", run.deck);
}

Id bare_dimension(hid_t file, const std::string& name, hsize_t size) {
    const Id properties(H5Pcreate(H5P_DATASET_CREATE));
    check(H5Pset_obj_track_times(properties, false));
    const Id space(H5Screate_simple(1, &size, nullptr));
    Id scale(H5Dcreate2(file, name.c_str(), H5T_IEEE_F32BE, space, H5P_DEFAULT, properties, H5P_DEFAULT));
    const std::string mark = fmt::format("This is a netCDF dimension but not a netCDF variable.{:10d}", size);
    check(H5DSset_scale(scale, mark.c_str()));
    return scale;
}

Id dimension_of(hid_t file, const std::string& name, const std::vector<double>& coordinates) {
    Id scale = create_dataset(file, name, H5T_NATIVE_DOUBLE, {coordinates.size()});
    check(H5Dwrite(scale, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, coordinates.data()));
    check(H5DSset_scale(scale, name.c_str()));
    return scale;
}

Id dimension_of(hid_t file, const std::string& name, const std::vector<std::string>& labels) {
    Id scale = write_strings(file, name, labels);
    check(H5DSset_scale(scale, name.c_str()));
    return scale;
}

Id variable_over(hid_t file, const std::string& name, hid_t type, const std::vector<hid_t>& dimensions) {
    std::vector<hsize_t> shape;
    shape.reserve(dimensions.size());
    for (const hid_t dimension : dimensions) shape.push_back(shape_of(dimension)[0]);
    Id variable = create_dataset(file, name, type, shape);
    for (unsigned axis = 0; axis < dimensions.size(); ++axis)
        check(H5DSattach_scale(variable, dimensions[axis], axis));
    return variable;
}

}  // namespace driftback::h5
