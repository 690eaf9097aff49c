#include "io/snapshot.hpp"

#include <fmt/core.h>
#include <hdf5_hl.h>

#include <utility>

#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "io/detail/manifest.hpp"
#include "io/detail/parallel_file.hpp"

namespace driftback {
namespace {

/// netCDF's mark for a dimension with no coordinate. A real one would cost xarray 16 bytes a particle to
/// open.
h5::Id particle_dimension(hid_t file, hsize_t particles) {
    const h5::Id properties(H5Pcreate(H5P_DATASET_CREATE));
    h5::check(H5Pset_obj_track_times(properties, false));
    const h5::Id space(H5Screate_simple(1, &particles, nullptr));
    h5::Id scale(H5Dcreate2(file, "particle", H5T_IEEE_F32BE, space, H5P_DEFAULT, properties, H5P_DEFAULT));
    const std::string mark =
        fmt::format("This is a netCDF dimension but not a netCDF variable.{:10d}", particles);
    h5::check(H5DSset_scale(scale, mark.c_str()));
    return scale;
}

void outline(hid_t file, const Provenance& run, const Snapshot& snapshot, Scalar type, hsize_t particles) {
    h5::set_attribute(file, "format", snapshot_format);
    h5::set_attribute(file, "version", run.version);
    h5::set_attribute(file, "stage", snapshot.stage);
    h5::set_attribute(file, "step", snapshot.step);
    h5::set_attribute(file, "particles", snapshot.position.total());
    h5::set_attribute(file, "deck", run.deck);

    const h5::Id time = h5::create_dataset(file, "time", H5T_NATIVE_DOUBLE, {1});
    h5::check(H5Dwrite(time, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &snapshot.time));
    h5::check(H5DSset_scale(time, "time"));
    const h5::Id particle = particle_dimension(file, particles);
    const h5::Id component = h5::write_strings(file, "component", run.names);
    h5::check(H5DSset_scale(component, "component"));
    const h5::Id position =
        h5::create_dataset(file, "position", h5::type_of(type), {1, particles, run.names.size()});
    h5::check(H5DSattach_scale(position, time, 0));
    h5::check(H5DSattach_scale(position, particle, 1));
    h5::check(H5DSattach_scale(position, component, 2));
}

InputError unreadable(const Path& path, const std::string& cause) {
    return InputError(fmt::format("{}: damaged, or not written by driftback: {}", path.string(), cause));
}

}  // namespace

Scalar stored_type(Scalar precision, const Units& units) {
    return units.fit_float32() ? precision : Scalar::float64;
}

void write_snapshot(const Communicator& comm, const Path& path, const Provenance& run,
                    const Snapshot& snapshot, Count particles) {
    const Field& position = snapshot.position;
    const Scalar type = stored_type(position.type(), run.units);
    const auto fill = [&](std::size_t, hid_t dataset) {
        for_pieces(position.owned().overlap({0, particles}), piece_rows(position.width()),
                   [&](IdRange piece) {
                       check_stop();
                       Points points = position.points(piece);
                       run.units.to_user(points);
                       if (type == Scalar::float64)
                           return h5::write_rows(dataset, piece, type, points.values.data());
                       h5::write_rows(dataset, piece, type,
                                      std::vector<float>(points.values.begin(), points.values.end()).data());
                   });
    };
    h5::write_in_parallel(
        comm, path, [&](hid_t file) { outline(file, run, snapshot, type, particles); }, {"position"}, fill);
    comm.on_root([&] { publish(path); });
}

struct SnapshotReader::Handles {
    h5::Id file;
    h5::Id position;
};

SnapshotReader::SnapshotReader(const Path& path) : path_(path) {
    open_input(path, Count{1} << 62);
    try {
        h5::Id file = h5::open_to_read(path);
        std::string dataset = "position";
        if (h5::has_manifest(file)) {
            const Manifest manifest = h5::read_manifest(file, path);
            if (manifest.points.empty())
                throw InputError(path.string() + ": this checkpoint holds no particles yet");
            dataset = manifest.points;
            names_ = manifest.run.names;
            deck_ = manifest.run.deck;
            units_ = manifest.run.units;
        } else {
            h5::require_format(file, path, snapshot_format);
            names_ = h5::read_strings(file, "component");
            deck_ = h5::text_attribute(file, "deck").value_or("");
        }
        h5::Id position = h5::open_dataset(file, dataset);
        const std::vector<hsize_t> shape = h5::shape_of(position);
        if (shape.size() != 3 || names_.empty() || shape[2] != names_.size())
            throw h5::Failure("`position` has the wrong shape");
        particles_ = static_cast<Count>(shape[1]);
        if (H5Tget_size(h5::Id(H5Dget_type(position))) == 4) type_ = Scalar::float32;
        if (units_) type_ = stored_type(type_, *units_);
        handles_ = std::make_unique<Handles>(Handles{std::move(file), std::move(position)});
    } catch (const h5::Failure& failure) {
        throw unreadable(path, failure.what());
    }
}

SnapshotReader::~SnapshotReader() = default;

Points SnapshotReader::read(IdRange rows) const {
    Points points(rows.count, dimension());
    try {
        h5::read_rows(handles_->position, rows, Scalar::float64, points.values.data());
    } catch (const h5::Failure& failure) {
        throw unreadable(path_, failure.what());
    }
    if (units_) units_->to_user(points);
    return points;
}

}  // namespace driftback
