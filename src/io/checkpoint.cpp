#include "io/checkpoint.hpp"

#include <fmt/format.h>

#include <functional>

#include "core/errors.hpp"
#include "io/detail/manifest.hpp"
#include "io/detail/parallel_file.hpp"
#include "parallel/digest.hpp"

namespace driftback {
namespace {

/// Runs local reads. If HDF5 fails on any rank, all throw DamagedCheckpoint.
void read_together(const Communicator& comm, const std::function<void()>& read) {
    std::string damage;
    comm.together([&] {
        try {
            read();
        } catch (const h5::Failure& failure) {
            damage = failure.what();
        }
    });
    const auto first =
        static_cast<int>(comm.reduced<Count>(damage.empty() ? comm.size() : comm.rank(), MPI_MIN));
    if (first == comm.size()) return;
    comm.broadcast(damage, first);
    throw DamagedCheckpoint(damage);
}

/// Reads this rank's rows, into `field` unless that is null, and verifies the digest of all of them.
void read_field(const Communicator& comm, const Path& path, const StoredField& stored, Field* field) {
    Digest digest;
    read_together(comm, [&] {
        const IdRange owned = comm.owned(stored.rows);
        if (owned.count == 0) return;
        const h5::Id file = h5::open_to_read(path);
        const h5::Id dataset = h5::open_dataset(file, stored.name);
        const std::vector<hsize_t> shape = {1, static_cast<hsize_t>(stored.rows),
                                            static_cast<hsize_t>(stored.width)};
        if (h5::shape_of(dataset) != shape) throw h5::Failure(stored.name + " has the wrong shape");
        const Count row_bytes = stored.width * size_of(stored.type);
        std::vector<std::byte> buffer;
        for_pieces(owned, piece_rows(stored.width), [&](IdRange piece) {
            buffer.resize(piece.count * row_bytes);
            h5::read_rows(dataset, piece, stored.type, buffer.data());
            digest.add(piece, row_bytes, buffer.data());
            if (field != nullptr) field->copy_from_host(piece, buffer.data());
        });
    });
    if (digest.hex(comm) != stored.digest)
        throw DamagedCheckpoint(fmt::format("the checksum of {} is wrong", stored.name));
}

}  // namespace

void write_checkpoint(const Communicator& comm, const Path& path, Manifest manifest, const State& state) {
    std::vector<std::string> names;
    for (const auto& [name, field] : state) {
        names.push_back(name);
        manifest.fields.push_back({name, field.type(), field.total(), field.width(), digest_of(comm, field)});
    }
    const auto outline = [&](hid_t file) {
        h5::write_manifest(file, manifest);
        for (const StoredField& field : manifest.fields) {
            h5::create_dataset(file, field.name, h5::type_of(field.type),
                               {1, static_cast<hsize_t>(field.rows), static_cast<hsize_t>(field.width)});
        }
    };
    const auto fill = [&](std::size_t index, const h5::Put& put) {
        const Field& field = state.at(names[index]);
        field.for_host_pieces([&](IdRange piece, const void* rows) {
            put(piece.first * field.row_bytes(), rows, piece.count * field.row_bytes());
        });
    };
    h5::write_in_parallel(comm, path, {outline, names, fill, false});  // the manifest has their digests
    try {
        for (const StoredField& field : read_checkpoint_manifest(comm, partial_name(path)).fields) {
            read_field(comm, partial_name(path), field, nullptr);
        }
    } catch (const DamagedCheckpoint& damage) {
        comm.on_root([&] { std::filesystem::remove(partial_name(path)); });
        throw RunError(fmt::format(
            "cannot write {}: it does not read back as written ({}). Is the disk or the quota full?",
            path.string(), damage.what()));
    }
}

Manifest read_checkpoint_manifest(const Communicator& comm, const Path& path) {
    Manifest manifest;
    read_together(comm, [&] { manifest = h5::read_manifest(h5::open_to_read(path), path); });
    return manifest;
}

void verify_field(const Path& path, const StoredField& stored) {
    read_field(Communicator::self(), path, stored, nullptr);
}

State read_checkpoint_state(const Communicator& comm, const Path& path, const Manifest& manifest) {
    State state;
    for (const StoredField& stored : manifest.fields) {
        comm.together([&] {
            state.emplace(stored.name, Field(stored.name, stored.type, stored.rows, stored.width,
                                             comm.owned(stored.rows)));
        });
        read_field(comm, path, stored, &state.at(stored.name));
    }
    return state;
}

}  // namespace driftback
