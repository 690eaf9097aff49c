#include "io/detail/parallel_file.hpp"

#include <fmt/format.h>

#include <cerrno>

#include "core/errors.hpp"
#include "io/detail/shared_file.hpp"

namespace driftback::h5 {
namespace {

/// Returns where in the file each of `datasets` starts.
std::vector<Count> create_outline(const Path& path, const std::function<void(hid_t)>& outline,
                                  const std::vector<std::string>& datasets) {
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
    std::vector<Count> offsets;
    offsets.reserve(datasets.size());
    for (const std::string& name : datasets)
        offsets.push_back(static_cast<Count>(H5Dget_offset(open_dataset(file, name))));
    file.close();
    reserve_space(path, static_cast<Count>(std::filesystem::file_size(path)));
    return offsets;
}

using Writes = std::function<void(const Put&)>;

void write_shared(const Path& path, const Writes& writes) {
    SharedFile file(path);
    writes([&](Count offset, const void* data, Count bytes) { file.write(offset, data, bytes); });
    file.sync_and_close();
}

/// Open MPI's MPI-IO needs a session folder, which a process without a launcher lacks. Publishing syncs the
/// file.
void write_alone(const Path& path, const Writes& writes) {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    writes([&](Count offset, const void* data, Count bytes) {
        if (!file.seekp(offset).write(static_cast<const char*>(data), bytes)) fail_to_write(path, errno);
    });
    file.close();
    if (!file) fail_to_write(path, errno);
}

}  // namespace

void write_in_parallel(const Communicator& comm, const Path& path, const std::function<void(hid_t)>& outline,
                       const std::vector<std::string>& datasets,
                       const std::function<void(std::size_t, const Put&)>& fill) {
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
        std::vector<Count> offsets;
        together([&] {
            if (comm.is_root()) offsets = create_outline(partial, outline, datasets);
        });
        if (datasets.empty()) return;
        comm.broadcast(offsets);
        const auto fill_all = [&](const Put& put) {
            for (std::size_t index = 0; index < datasets.size(); ++index)
                fill(index, [&](Count first, const void* data, Count bytes) {
                    put(offsets[index] + first, data, bytes);
                });
        };
        together([&] { (comm.size() == 1 ? write_alone : write_shared)(partial, fill_all); });
    } catch (const Error&) {
        std::error_code ignored;
        if (comm.is_root()) std::filesystem::remove(partial, ignored);
        throw;
    }
}

}  // namespace driftback::h5
