#pragma once

#include <hdf5.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "core/field.hpp"
#include "io/files.hpp"

namespace driftback::h5 {

/// HDF5's own account of a failure. Callers add the file's name and the exit status.
struct Failure : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Passes a result through, or throws a Failure if it is negative.
std::int64_t check(std::int64_t result);

/// The sole owner of an HDF5 identifier of any kind.
class Id {
public:
    explicit Id(hid_t id) : id_(check(id)) {}
    Id(Id&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
    Id& operator=(Id&&) = delete;
    ~Id() {
        if (id_ >= 0) H5Idec_ref(id_);
    }

    operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor): stands in for it
    /// Closing a file writes to it, so it can fail.
    void close() { check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID))); }

private:
    hid_t id_;
};

hid_t type_of(Scalar type);
std::vector<hsize_t> shape_of(hid_t dataset);
Id open_to_read(const Path& path);
Id open_dataset(hid_t file, const std::string& name);

/// A contiguous dataset whose space is set aside but not filled.
Id create_dataset(hid_t file, const std::string& name, hid_t type, const std::vector<hsize_t>& shape);

/// A range along one axis, and all of the others.
void read_slab(hid_t dataset, int axis, IdRange range, hid_t type, void* data);
/// Rows of a dataset of shape (1, rows, …).
void read_rows(hid_t dataset, IdRange rows, Scalar type, void* data);

Id write_strings(hid_t file, const std::string& name, const std::vector<std::string>& strings);
std::vector<std::string> read_strings(hid_t file, const std::string& name);

void set_attribute(hid_t object, const char* name, const std::string& text);
void set_attribute(hid_t object, const char* name, Count number);
/// A string that lies in the object's header, which HDF5 guards. One that is there must have the same length.
void set_inline_attribute(hid_t object, const char* name, const std::string& text);

/// Each is nothing unless the object has one such value under that name.
std::optional<std::string> text_attribute(hid_t object, const char* name);
std::optional<Count> integer_attribute(hid_t object, const char* name);
std::optional<double> real_attribute(hid_t object, const char* name);

}  // namespace driftback::h5
