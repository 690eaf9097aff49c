#include "io/grid_snapshot.hpp"

#include <algorithm>

#include "core/interrupt.hpp"
#include "io/detail/dimensions.hpp"
#include "io/detail/parallel_file.hpp"
#include "io/snapshot.hpp"

namespace driftback {
namespace {

/// Writes consecutive elements of a dataset, as a few boxes.
void write_run(hid_t dataset, IdRange run, const double* values) {
    const std::vector<hsize_t> shape = h5::shape_of(dataset);
    while (run.count > 0) {
        std::vector<hsize_t> start(shape.size());
        std::vector<hsize_t> count(shape.size(), 1);
        hsize_t size = 1;
        bool whole = true;  // along all later axes
        for (hsize_t a = shape.size(), rest = run.first; a-- > 0; rest /= shape[a]) {
            start[a] = rest % shape[a];
            if (whole) count[a] = std::min<hsize_t>(shape[a] - start[a], run.count / size);
            size *= count[a];
            whole = whole && count[a] == shape[a];
        }
        const h5::Id in_file(H5Dget_space(dataset));
        h5::check(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
        h5::check(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, h5::Id(H5Screate_simple(1, &size, nullptr)), in_file,
                           H5P_DEFAULT, values));
        run = {run.first + static_cast<Count>(size), run.count - static_cast<Count>(size)};
        values += size;
    }
}

}  // namespace

void write_snapshot(const Communicator& comm, const Path& path, const Provenance& run,
                    const GridSnapshot& snapshot) {
    const auto describe = [&](hid_t file) {
        h5::describe(file, snapshot_format, run, snapshot.stage);
        h5::set_attribute(file, "step", snapshot.step);
        std::vector<h5::Id> scales;
        scales.push_back(h5::dimension_of(file, "time", std::vector{snapshot.time}));
        for (auto [name, centres] : snapshot.axes) {
            while (name == snapshot.variable || H5Lexists(file, name.c_str(), H5P_DEFAULT) > 0) name += '_';
            scales.push_back(h5::dimension_of(file, name, centres));
        }
        h5::variable_over(file, snapshot.variable, H5T_NATIVE_DOUBLE, {scales.begin(), scales.end()});
    };
    h5::write_in_parallel(comm, path, describe, {snapshot.variable}, [&](std::size_t, hid_t dataset) {
        for_pieces(snapshot.values.owned(), piece_rows(1), [&](IdRange piece) {
            check_stop();
            Points values = snapshot.values.points(piece);
            for (double& value : values.values) value *= snapshot.scale;
            write_run(dataset, piece, values.values.data());
        });
    });
    comm.on_root([&] { publish(path); });
}

}  // namespace driftback
