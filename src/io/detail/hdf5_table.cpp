#include <fmt/format.h>
#include <hdf5_hl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "io/detail/checksums.hpp"
#include "io/detail/readers.hpp"
#include "io/detail/table_builder.hpp"
#include "io/text.hpp"

namespace driftback::detail {
namespace {

using Names = std::vector<std::string>;

bool holds_numbers(hid_t object) {
    if (H5Iget_type(object) != H5I_DATASET || h5::shape_of(object).empty()) return false;
    const H5T_class_t kind = H5Tget_class(h5::Id(H5Dget_type(object)));
    return kind == H5T_INTEGER || kind == H5T_FLOAT;
}

/// The arrays of numbers at or below `inner`, by their whole names. netCDF's dimensions go to `dimensions`.
Names arrays_in(hid_t file, const std::string& inner, Names& dimensions) {
    const h5::Id top(H5Oopen(file, inner.empty() ? "/" : inner.c_str(), H5P_DEFAULT));
    if (H5Iget_type(top) == H5I_DATASET) return holds_numbers(top) ? Names{inner} : Names{};
    Names names;
    const auto add = [](hid_t, const char* name, const H5L_info_t* link, void* all) -> herr_t {
        if (link->type == H5L_TYPE_HARD) static_cast<Names*>(all)->emplace_back(name);
        return 0;
    };
    h5::check(H5Lvisit(top, H5_INDEX_NAME, H5_ITER_INC, add, &names));
    for (std::string& name : names) name = (Path(inner) / name).string();
    std::erase_if(names, [&](const std::string& name) {
        const h5::Id object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
        if (!holds_numbers(object)) return true;
        const bool is_dimension = H5DSis_scale(object) > 0;
        if (is_dimension && H5Dget_storage_size(object) > 0) dimensions.push_back(name + " (a coordinate)");
        return is_dimension;
    });
    return names;
}

/// One or more columns, with netCDF's conventions for missing and packed values.
class Array {
public:
    Array(hid_t file, const std::string& name)
        : dataset_(file, name),
          shape_(h5::shape_of(dataset_.id())),
          missing_{attribute("_FillValue", default_fill(file)), attribute("missing_value", NAN)},
          scale_(attribute("scale_factor", 1)),
          offset_(attribute("add_offset", -0.0)) {
        if (H5Aexists(dataset_.id(), "_Unsigned") > 0)
            throw h5::Failure("`_Unsigned` is not supported; save `" + name + "` in an unsigned type");
        if (H5Tequal(h5::Id(H5Dget_type(dataset_.id())), H5T_NATIVE_FLOAT) > 0)
            missing_[1] = static_cast<float>(missing_[1]);
    }

    const std::vector<hsize_t>& shape() const { return shape_; }
    void verify() const { dataset_.verify_all(); }

    /// Into the columns of `rows` from `first` on.
    void read(IdRange piece, Points& rows, int first) const {
        Points own(piece.count, shape_.size() == 1 ? 1 : rows.dimension);
        h5::read_slab(dataset_.id(), 0, piece, H5T_NATIVE_DOUBLE, own.values.data());
        for (Count i = 0; i < piece.count; ++i) {
            for (int c = 0; c < own.dimension; ++c)
                rows[i][first + c] =
                    std::ranges::contains(missing_, own[i][c]) ? NAN : own[i][c] * scale_ + offset_;
        }
    }

private:
    double attribute(const char* name, double otherwise) const {
        return h5::real_attribute(dataset_.id(), name).value_or(otherwise);
    }

    /// What netCDF puts where nothing was written. It has none for bytes.
    double default_fill(hid_t file) const {
        const h5::Id properties(H5Dget_create_plist(dataset_.id()));
        H5D_fill_value_t status{};
        h5::check(H5Pfill_value_defined(properties, &status));
        double fill = NAN;
        if (H5Aexists(file, "_NCProperties") > 0 && status == H5D_FILL_VALUE_USER_DEFINED &&
            H5Tget_size(h5::Id(H5Dget_type(dataset_.id()))) > 1)
            h5::check(H5Pget_fill_value(properties, H5T_NATIVE_DOUBLE, &fill));
        return fill;
    }

    h5::CheckedDataset dataset_;
    std::vector<hsize_t> shape_;
    std::array<double, 2> missing_;
    double scale_;
    double offset_;
};

Table read_arrays(const TableRequest& request, hid_t file, const Path& path, Names names) {
    const auto fail = [&](const std::string& cause) {
        return InputError(request.path.string() + ": " + cause);
    };
    if (names.empty()) throw fail("holds no plain array of real numbers");
    std::vector<Array> arrays;
    for (const std::string& name : names) arrays.emplace_back(file, name);
    const std::vector<hsize_t> shape = arrays[0].shape();
    const bool by_column = arrays.size() > 1 || shape.size() == 1;
    if (by_column &&
        (shape.size() > 1 || std::ranges::count(arrays, shape, &Array::shape) < std::ssize(arrays))) {
        throw fail(fmt::format("holds the arrays {}. Choose one, as in {}:{}", listed(names), path.string(),
                               names[0]));
    }
    const int width =
        by_column ? static_cast<int>(arrays.size()) : columns_of_shape(request, {shape.begin(), shape.end()});
    for (std::string& name : names) name = Path(name).filename().string();
    TableBuilder builder(request, columns_of_numbers(by_column ? names : default_names(width)), "row");
    const auto count = static_cast<Count>(shape[0]);
    builder.expect(count);
    for (const Array& array : arrays) array.verify();
    for_pieces({0, count}, piece_rows(width), [&](IdRange piece) {
        Points rows(piece.count, width);
        for (int k = 0; k < std::ssize(arrays); ++k) arrays[k].read(piece, rows, k);
        builder.add_rows(rows, piece.first);
    });
    Table table = std::move(builder).finish();
    table.named = by_column;
    return table;
}

}  // namespace

Table read_hdf5(const TableRequest& request, const Path& file, const std::string& inner) {
    try {
        const h5::Id handle = h5::open_checked(file);
        Names dimensions;
        if (!inner.empty() && H5LTpath_valid(handle, inner.c_str(), true) <= 0) {
            throw InputError(fmt::format("{} has no {}. It has: {}", file.string(), quote(inner),
                                         listed(arrays_in(handle, "", dimensions))));
        }
        Table table = read_arrays(request, handle, file, arrays_in(handle, inner, dimensions));
        table.left_out.insert(table.left_out.end(), dimensions.begin(), dimensions.end());
        return table;
    } catch (const h5::Failure& failure) {
        throw h5::unreadable(file, failure);
    }
}

}  // namespace driftback::detail
