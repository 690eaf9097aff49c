#include "io/snapshot.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "io/detail/checksums.hpp"
#include "io/detail/dimensions.hpp"
#include "io/detail/manifest.hpp"
#include "io/detail/parallel_file.hpp"

namespace driftback {
namespace {

void outline(hid_t file, const Provenance& run, const Snapshot& snapshot, Scalar type, hsize_t particles) {
    h5::describe(file, snapshot_format, run, snapshot.stage);
    h5::set_attribute(file, "step", snapshot.step);
    h5::set_attribute(file, "particles", snapshot.position.total());

    const h5::Id time = h5::dimension_of(file, "time", std::vector{snapshot.time});
    const h5::Id particle = h5::bare_dimension(file, "particle", particles);
    const h5::Id component = h5::dimension_of(file, "component", run.names);
    h5::variable_over(file, "position", h5::type_of(type), {time, particle, component});
    for (const Snapshot::Extra& extra : snapshot.extras)
        h5::variable_over(file, extra.name, extra.whole ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE,
                          {time, particle});
}

}  // namespace

Scalar stored_type(Scalar precision, const Units& units) {
    return units.fit_float32() ? precision : Scalar::float64;
}

void write_snapshot(const Communicator& comm, const Path& path, const Provenance& run,
                    const Snapshot& snapshot, Count particles) {
    const Field& position = snapshot.position;
    const Scalar type = stored_type(position.type(), run.units);
    const auto fill = [&](std::size_t index, const h5::Put& put) {
        for_pieces(position.owned().overlap({0, particles}), piece_rows(position.width()),
                   [&](IdRange piece) {
                       check_stop();
                       const auto write = [&]<class Number>(const std::vector<Number>& numbers) {
                           const Count row_bytes = std::ssize(numbers) / piece.count * Count{sizeof(Number)};
                           put(piece.first * row_bytes, numbers.data(), piece.count * row_bytes);
                       };
                       if (index > 0) {
                           const Snapshot::Extra& extra = snapshot.extras[index - 1];
                           const std::vector<double> values = extra.values(piece);
                           return extra.whole ? write(std::vector<Count>(values.begin(), values.end()))
                                              : write(values);
                       }
                       Points rows = position.points(piece);
                       run.units.to_user(rows);
                       if (type == Scalar::float64) return write(rows.values);
                       write(std::vector<float>(rows.values.begin(), rows.values.end()));
                   });
    };
    std::vector<std::string> datasets = {"position"};
    for (const Snapshot::Extra& extra : snapshot.extras) datasets.push_back(extra.name);
    h5::write_in_parallel(
        comm, path, {[&](hid_t file) { outline(file, run, snapshot, type, particles); }, datasets, fill});
}

std::string deck_in(const Path& path) {
    try {
        const h5::Id file = h5::open_checked(path);
        h5::require_format(file, path, std::max(snapshot_format, grid_snapshot_format));
        return h5::text_attribute(file, "deck").value_or("");
    } catch (const h5::Failure& failure) {
        throw h5::unreadable(path, failure);
    }
}

struct SnapshotReader::Handles {
    h5::Id file;
    std::vector<h5::CheckedDataset> datasets;  // the positions, and then the extras
};

SnapshotReader::SnapshotReader(const Path& path) : path_(path) {
    try {
        h5::Id file = h5::open_checked(path);
        std::string dataset = "position";
        if (h5::has_manifest(file)) {
            const Manifest manifest = h5::read_manifest(file, path);
            if (manifest.points.empty())
                throw InputError(path.string() + ": this checkpoint holds no particles");
            dataset = manifest.points;
            for (const StoredField& field : manifest.fields) {
                if (field.name == dataset) verify_field(path, field);
            }
            names_ = manifest.run.names;
            units_ = manifest.run.units;
        } else {
            h5::require_format(file, path, snapshot_format);
            if (H5Lexists(file, "position", H5P_DEFAULT) == 0)
                throw InputError(path.lexically_normal().string() +
                                 " holds no particles, so it is not an ensemble's snapshot");
            names_ = h5::read_strings(file, "component");
        }
        h5::CheckedDataset position(file, dataset);
        const std::vector<hsize_t> shape = h5::shape_of(position.id());
        if (shape.size() != 3 || names_.empty() || shape[2] != names_.size())
            throw h5::Failure("`position` has the wrong shape");
        particles_ = static_cast<Count>(shape[1]);
        if (H5Tget_size(h5::Id(H5Dget_type(position.id()))) == 4) type_ = Scalar::float32;
        if (units_) type_ = stored_type(type_, *units_);
        handles_ = std::make_unique<Handles>(Handles{std::move(file), {}});
        handles_->datasets.push_back(std::move(position));
        for (const std::string& name : extra_names()) handles_->datasets.emplace_back(handles_->file, name);
    } catch (const DamagedCheckpoint& damage) {
        throw h5::unreadable(path, h5::Failure(damage.what()));
    } catch (const h5::Failure& failure) {
        throw h5::unreadable(path, failure);
    }
}

SnapshotReader::~SnapshotReader() = default;

double SnapshotReader::time() const {
    double time = 0;
    try {
        const h5::Id dataset = h5::open_dataset(handles_->file, "time");
        if (h5::shape_of(dataset) != std::vector<hsize_t>{1}) throw h5::Failure("`time` has the wrong shape");
        h5::check(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &time));
    } catch (const h5::Failure& failure) {
        throw h5::unreadable(path_, failure);
    }
    return time;
}

Points SnapshotReader::read(IdRange rows) const {
    Points points(rows.count, dimension());
    try {
        for (const h5::CheckedDataset& dataset : handles_->datasets) dataset.verify(rows);
        h5::read_rows(handles_->datasets[0].id(), rows, Scalar::float64, points.values.data());
    } catch (const h5::Failure& failure) {
        throw h5::unreadable(path_, failure);
    }
    if (units_) units_->to_user(points);
    return points;
}

std::vector<std::string> SnapshotReader::extra_names() const {
    std::vector<std::string> names = {"exit_time", "log_likelihood", "nearest_row", "nearest_distance"};
    std::erase_if(names, [&](const std::string& name) {
        return H5Lexists(handles_->file, name.c_str(), H5P_DEFAULT) <= 0;
    });
    return names;
}

Points SnapshotReader::extra(const std::string& name, IdRange rows) const {
    Points column(rows.count, 1);
    try {
        h5::read_rows(h5::open_dataset(handles_->file, name), rows, Scalar::float64, column.values.data());
    } catch (const h5::Failure& failure) {
        throw h5::unreadable(path_, failure);
    }
    return column;
}

}  // namespace driftback
