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
            h5::variable_over(file, name, whole ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE, axes);
        }
    };
    const auto fill = [&](std::size_t index, const h5::Put& put) {
        const std::vector<double>& values = arrays.variables[index].values;
        const Count bytes = std::ssize(values) * size_of(Scalar::float64);
        if (!arrays.variables[index].whole) return put(0, values.data(), bytes);
        put(0, std::vector<std::int64_t>(values.begin(), values.end()).data(), bytes);
    };
    comm.on_root([&] {
        std::vector<std::string> names;
        names.reserve(arrays.variables.size());
        for (const Labelled::Variable& variable : arrays.variables) names.push_back(variable.name);
        h5::write_in_parallel(Communicator::self(), path, {outline, names, fill});
    });
}

}  // namespace driftback
