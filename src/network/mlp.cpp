#include "network/mlp.hpp"

#include <cmath>

namespace driftback {

Count Mlp::offset(int layer) const {
    Count sum = 0;
    for (int l = 0; l < layer; ++l) sum += Count{widths[l] + 1} * widths[l + 1];
    return sum;
}

Mlp random_mlp(int inputs, const std::vector<int>& hidden, int outputs, Activation activation,
               std::uint64_t seed, int index, double gain) {
    Mlp mlp{{inputs}, activation};
    mlp.widths.insert(mlp.widths.end(), hidden.begin(), hidden.end());
    mlp.widths.push_back(outputs);
    for (int l = 0; l < mlp.layers(); ++l) {
        for (Count k = mlp.offset(l), end = mlp.offset(l + 1); k < end; ++k)
            mlp.parameters.push_back((2 * uniform({seed, Purpose::initial_weights}, k, index) - 1) /
                                     std::sqrt(mlp.widths[l]) * (l + 1 < mlp.layers() ? gain : 1));
    }
    return mlp;
}

}  // namespace driftback
