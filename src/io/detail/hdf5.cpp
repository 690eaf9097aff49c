#include "io/detail/hdf5.hpp"

#include <algorithm>
#include <string_view>

namespace driftback::h5 {
namespace {

Id string_type() {
    Id type(H5Tcopy(H5T_C_S1));
    check(H5Tset_size(type, H5T_VARIABLE));
    check(H5Tset_cset(type, H5T_CSET_UTF8));
    return type;
}

std::string take_string(char* text) {
    std::string copy = text != nullptr ? text : "";
    H5free_memory(text);
    return copy;
}

void write_attribute(hid_t object, const char* name, hid_t type, const void* value) {
    const Id attribute(H5Acreate2(object, name, type, Id(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
    check(H5Awrite(attribute, type, value));
}

/// If it is there, and is a single value of one of these classes.
std::optional<Id> attribute_of(hid_t object, const char* name, std::initializer_list<H5T_class_t> kinds) {
    if (check(H5Aexists(object, name)) == 0) return std::nullopt;
    Id attribute(H5Aopen(object, name, H5P_DEFAULT));
    if (H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute))) != 1 ||
        !std::ranges::contains(kinds, H5Tget_class(Id(H5Aget_type(attribute)))))
        return std::nullopt;
    return attribute;
}

template <class T>
std::optional<T> value_of(const std::optional<Id>& attribute, hid_t type) {
    if (!attribute) return std::nullopt;
    T value{};
    check(H5Aread(*attribute, type, static_cast<void*>(&value)));
    return value;
}

}  // namespace

std::int64_t check(std::int64_t result) {
    if (result >= 0) return result;
    std::string innermost = "HDF5 failed";
    const auto keep = [](unsigned depth, const H5E_error2_t* entry, void* text) -> herr_t {
        if (depth == 0 && entry->desc != nullptr) *static_cast<std::string*>(text) = entry->desc;
        return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep, &innermost);
    // A failed system call comes with a long list of details, of which this is the one that matters.
    constexpr std::string_view marker = "error message = '";
    if (const std::size_t at = innermost.find(marker); at != std::string::npos) {
        innermost.erase(0, at + marker.size());
        innermost = innermost.substr(0, innermost.find('\''));
    }
    throw Failure(innermost);
}

hid_t type_of(Scalar type) {
    return type == Scalar::float32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
}

std::vector<hsize_t> shape_of(hid_t dataset) {
    const Id space(H5Dget_space(dataset));
    std::vector<hsize_t> shape(check(H5Sget_simple_extent_ndims(space)));
    check(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
    return shape;
}

Id open_to_read(const Path& path) {
    return Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
}

Id open_dataset(hid_t file, const std::string& name) {
    return Id(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
}

Id create_dataset(hid_t file, const std::string& name, hid_t type, const std::vector<hsize_t>& shape) {
    const Id properties(H5Pcreate(H5P_DATASET_CREATE));
    check(H5Pset_attr_creation_order(properties, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    check(H5Pset_obj_track_times(properties, false));
    if (H5Tis_variable_str(type) == 0) {
        check(H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY));
        check(H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER));
    }
    const Id space(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
    return Id(H5Dcreate2(file, name.c_str(), type, space, H5P_DEFAULT, properties, H5P_DEFAULT));
}

void read_slab(hid_t dataset, int axis, IdRange range, hid_t type, void* data) {
    std::vector<hsize_t> count = shape_of(dataset);
    std::vector<hsize_t> start(count.size());
    count[axis] = range.count;
    start[axis] = range.first;
    const Id in_file(H5Dget_space(dataset));
    check(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
    const Id in_memory(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
    check(H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, data));
}

void read_rows(hid_t dataset, IdRange rows, Scalar type, void* data) {
    const std::vector<hsize_t> shape = shape_of(dataset);
    if (shape.size() < 2 || shape[0] != 1) throw Failure("a dataset has the wrong shape");
    read_slab(dataset, 1, rows, type_of(type), data);
}

Id write_strings(hid_t file, const std::string& name, const std::vector<std::string>& strings) {
    std::vector<const char*> pointers;
    pointers.reserve(strings.size());
    for (const std::string& text : strings) pointers.push_back(text.c_str());
    const Id type = string_type();
    Id dataset = create_dataset(file, name, type, {strings.size()});
    check(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, static_cast<const void*>(pointers.data())));
    return dataset;
}

std::vector<std::string> read_strings(hid_t file, const std::string& name) {
    const Id dataset = open_dataset(file, name);
    std::vector<char*> pointers(check(H5Sget_simple_extent_npoints(Id(H5Dget_space(dataset)))));
    check(
        H5Dread(dataset, string_type(), H5S_ALL, H5S_ALL, H5P_DEFAULT, static_cast<void*>(pointers.data())));
    std::vector<std::string> strings;
    strings.reserve(pointers.size());
    for (char* pointer : pointers) strings.push_back(take_string(pointer));
    return strings;
}

void set_attribute(hid_t object, const char* name, const std::string& text) {
    const char* pointer = text.c_str();
    write_attribute(object, name, string_type(), static_cast<const void*>(&pointer));
}

void set_attribute(hid_t object, const char* name, Count number) {
    write_attribute(object, name, H5T_NATIVE_INT64, &number);
}

void set_inline_attribute(hid_t object, const char* name, const std::string& text) {
    const Id type(H5Tcopy(H5T_C_S1));
    check(H5Tset_size(type, text.size() + 1));
    if (check(H5Aexists(object, name)) == 0) return write_attribute(object, name, type, text.c_str());
    check(H5Awrite(Id(H5Aopen(object, name, H5P_DEFAULT)), type, text.c_str()));
}

std::optional<std::string> text_attribute(hid_t object, const char* name) {
    const std::optional<Id> attribute = attribute_of(object, name, {H5T_STRING});
    if (!attribute) return std::nullopt;
    const Id type(H5Aget_type(*attribute));
    if (H5Tis_variable_str(type) > 0) return take_string(*value_of<char*>(attribute, type));
    std::string text(H5Tget_size(type), '\0');
    check(H5Aread(*attribute, type, text.data()));
    return text.substr(0, text.find('\0'));
}

std::optional<Count> integer_attribute(hid_t object, const char* name) {
    return value_of<Count>(attribute_of(object, name, {H5T_INTEGER}), H5T_NATIVE_INT64);
}

std::optional<double> real_attribute(hid_t object, const char* name) {
    return value_of<double>(attribute_of(object, name, {H5T_INTEGER, H5T_FLOAT}), H5T_NATIVE_DOUBLE);
}

}  // namespace driftback::h5
