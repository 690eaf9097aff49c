#include "io/grid_snapshot.hpp"

#include "core/interrupt.hpp"
#include "io/detail/dimensions.hpp"
#include "io/detail/parallel_file.hpp"
#include "io/snapshot.hpp"

namespace driftback {

void write_snapshot(const Communicator& comm, const Path& path, const Provenance& run,
                    const GridSnapshot& snapshot) {
    const auto describe = [&](hid_t file) {
        h5::describe(file, grid_snapshot_format, run, snapshot.stage);
        h5::set_attribute(file, "step", snapshot.step);
        std::vector<h5::Id> scales;
        scales.push_back(h5::dimension_of(file, "time", std::vector{snapshot.time}));
        const auto unused = [&](std::string name) {
            while (name == snapshot.variable || H5Lexists(file, name.c_str(), H5P_DEFAULT) > 0) name += '_';
            return name;
        };
        std::vector<std::string> names;
        for (const GridSnapshot::Axis& axis : snapshot.axes) {
            names.push_back(unused(axis.name));
            scales.push_back(h5::dimension_of(file, names.back(), axis.centres));
        }
        const h5::Id bound = h5::bare_dimension(file, unused("bound"), 2);
        for (std::size_t a = 0; a < names.size(); ++a) {
            const std::string name = unused(names[a] + "_bounds");
            h5::set_attribute(scales[a + 1], "bounds", name);
            h5::check(H5Dwrite(h5::variable_over(file, name, H5T_NATIVE_DOUBLE, {scales[a + 1], bound}),
                               H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                               snapshot.axes[a].bounds.data()));
        }
        h5::variable_over(file, snapshot.variable, H5T_NATIVE_DOUBLE, {scales.begin(), scales.end()});
    };
    const auto fill = [&](std::size_t, const h5::Put& put) {
        for_pieces(snapshot.values.owned(), piece_rows(1), [&](IdRange piece) {
            check_stop();
            Points values = snapshot.values.points(piece);
            for (double& value : values.values) value *= snapshot.scale;
            put(piece.first * size_of(Scalar::float64), values.values.data(),
                piece.count * size_of(Scalar::float64));
        });
    };
    h5::write_in_parallel(comm, path, {describe, {snapshot.variable}, fill});
}

}  // namespace driftback
