#include "io/detail/parallel_file.hpp"

#include <fmt/format.h>

#include <cerrno>

#include "core/errors.hpp"
#include "io/detail/checksums.hpp"
#include "io/detail/shared_file.hpp"

namespace driftback::h5 {
namespace {

/// This format has checksums on its metadata, and every HDF5 since 1.8 reads it.
Id access_properties() {
    Id access(H5Pcreate(H5P_FILE_ACCESS));
    check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
    return access;
}

/// Returns the bytes of the file that each dataset takes.
std::vector<IdRange> create_outline(const Path& path, const Contents& contents) {
    // xarray needs the order of creation to see named dimensions.
    const Id creation(H5Pcreate(H5P_FILE_CREATE));
    check(H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    check(H5Pset_attr_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    check(H5Pset_obj_track_times(creation, false));
    Id file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access_properties()));
    contents.outline(file);
    std::vector<IdRange> extents;
    for (const std::string& name : contents.datasets) {
        const Id dataset = open_dataset(file, name);
        extents.push_back(
            {static_cast<Count>(H5Dget_offset(dataset)), static_cast<Count>(H5Dget_storage_size(dataset))});
        if (contents.with_checksums) BlockSums(extents.back().count).store(dataset);  // keeps their place
    }
    file.close();
    reserve_space(path, static_cast<Count>(std::filesystem::file_size(path)));
    return extents;
}

void add_checksums(const Path& path, const std::vector<std::string>& datasets,
                   const std::vector<BlockSums>& sums, const std::vector<IdRange>& extents) {
    Id file(H5Fopen(path.c_str(), H5F_ACC_RDWR, access_properties()));
    for (std::size_t index = 0; index < datasets.size(); ++index)
        sums[index].store(open_dataset(file, datasets[index]));
    file.close();
    append_trailer(path, extents);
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

void write_in_parallel(const Communicator& comm, const Path& path, const Contents& contents) {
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
    comm.on_root([&] { create_partial(path); });
    try {
        std::vector<IdRange> extents;
        together([&] {
            if (comm.is_root()) extents = create_outline(partial, contents);
        });
        comm.broadcast(extents);
        std::vector<BlockSums> sums;
        const auto fill_all = [&](const Put& put) {
            for (std::size_t index = 0; index < extents.size(); ++index) {
                sums.emplace_back(extents[index].count);
                contents.fill(index, [&](Count first, const void* data, Count bytes) {
                    if (bytes == 0) return;
                    if (contents.with_checksums) sums[index].add(first, data, bytes);
                    put(extents[index].first + first, data, bytes);
                });
            }
        };
        together([&] {
            if (!extents.empty()) (comm.size() == 1 ? write_alone : write_shared)(partial, fill_all);
        });
        if (!contents.with_checksums) return;
        for (BlockSums& own : sums) own.combine(comm);
        together([&] {
            if (comm.is_root()) add_checksums(partial, contents.datasets, sums, extents);
        });
    } catch (const Error&) {
        std::error_code ignored;
        if (comm.is_root()) std::filesystem::remove(partial, ignored);
        throw;
    }
}

}  // namespace driftback::h5
