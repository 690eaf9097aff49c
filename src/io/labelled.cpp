#include "io/labelled.hpp"

#include <map>

#include "io/detail/dimensions.hpp"
#include "io/detail/parallel_file.hpp"

namespace driftback {

void write_labelled(const Communicator& comm, const Path& path, const Provenance& run,
                    const std::string& stage, const Labelled& arrays) {
    const auto outline = [&](hid_t file) {
        h5::describe(file, labelled_format, run, stage);
        std::map<std::string, h5::Id> scales;
        for (const auto& [name, coordinate] : arrays.dimensions) {
            if (const auto* size = std::get_if<Count>(&coordinate))
                scales.emplace(name, h5::bare_dimension(file, name, *size));
            if (const auto* numbers = std::get_if<1>(&coordinate))
                scales.emplace(name, h5::dimension_of(file, name, *numbers));
            if (const auto* labels = std::get_if<2>(&coordinate))
                scales.emplace(name, h5::dimension_of(file, name, *labels));
        }
        for (const auto& [name, dimensions, values, whole] : arrays.variables) {
            std::vector<hid_t> axes;
            axes.reserve(dimensions.size());
            for (const std::string& dimension : dimensions) axes.push_back(scales.at(dimension));
            h5::check(
                H5Dwrite(h5::variable_over(file, name, whole ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE, axes),
                         H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
        }
    };
    comm.on_root([&] {
        h5::write_in_parallel(Communicator::self(), path, outline, {}, {});
        publish(path);
    });
}

}  // namespace driftback
