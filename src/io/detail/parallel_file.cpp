#include "io/detail/parallel_file.hpp"

#include <fmt/format.h>

#include <exception>
#include <optional>

#include "core/errors.hpp"

namespace driftback::h5 {
namespace {

void create_outline(const Path& path, const std::function<void(hid_t)>& outline) {
    // xarray needs the order of creation to see named dimensions.
    const Id creation(H5Pcreate(H5P_FILE_CREATE));
    check(H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    check(H5Pset_attr_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    check(H5Pset_obj_track_times(creation, false));
    // This format has checksums on its metadata, and every HDF5 since 1.8 reads it.
    const Id access(H5Pcreate(H5P_FILE_ACCESS));
    check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
    std::filesystem::remove(path);  // ranks of a killed job may still hold the old file open
    Id file(H5Fcreate(path.c_str(), H5F_ACC_EXCL, creation, access));
    outline(file);
    file.close();
    reserve_space(path, static_cast<Count>(std::filesystem::file_size(path)));
}

}  // namespace

void write_in_parallel(const Communicator& comm, const Path& path, const std::function<void(hid_t)>& outline,
                       const std::vector<std::string>& datasets,
                       const std::function<void(std::size_t, hid_t)>& fill) {
    const Path partial = partial_name(path);
    const auto together = [&](const std::function<void()>& work) {
        comm.together([&] {
            try {
                work();
            } catch (const Failure& failure) {
                throw RunError(fmt::format("cannot write {}: {}", path.string(), failure.what()));
            }
        });
    };
    try {
        together([&] {
            if (comm.is_root()) create_outline(partial, outline);
        });
        // Opening and closing are collective, so a failure in between must wait for the close.
        std::optional<Id> file;
        together([&] {
            const Id access(H5Pcreate(H5P_FILE_ACCESS));
            check(H5Pset_fapl_mpio(access, comm.handle(), MPI_INFO_NULL));
            file.emplace(H5Fopen(partial.c_str(), H5F_ACC_RDWR, access));
        });
        for (std::size_t index = 0; index < datasets.size(); ++index) {
            together([&] { fill(index, open_dataset(*file, datasets[index])); });
        }
        together([&] {
            check(H5Fflush(*file, H5F_SCOPE_GLOBAL));  // each node syncs what it wrote
            file->close();
        });
    } catch (const Error&) {
        std::error_code ignored;
        if (comm.is_root()) std::filesystem::remove(partial, ignored);
        throw;
    }
}

}  // namespace driftback::h5
