#pragma once

#include <cstdint>
#include <vector>

#include "core/ids.hpp"
#include "core/streams.hpp"

namespace driftback {

enum class Activation { silu, relu, tanh, softplus };

inline constexpr int most_layers = 64;
inline constexpr int most_width = 8192;
inline constexpr Count most_parameters = 1 << 24;

/// A multilayer perceptron, with the activation between its layers.
struct Mlp {
    std::vector<int> widths;  // of the input, and then of each layer
    Activation activation{};
    /// For each layer, its weights with a row for each output, and then its biases.
    std::vector<double> parameters = {};

    int layers() const { return static_cast<int>(widths.size()) - 1; }
    /// Where a layer's parameters start; for `layers()`, how many there are in all.
    Count offset(int layer) const;
    Count size() const { return offset(layers()); }
};

/// Each parameter is uniform within ± 1/√inputs, as in PyTorch. `index` tells a run's networks apart.
/// `gain` multiplies the hidden layers.
Mlp random_mlp(int inputs, const std::vector<int>& hidden, int outputs, Activation activation,
               std::uint64_t seed, int index, double gain = 1);

}  // namespace driftback
