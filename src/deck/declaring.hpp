#pragma once

// What the files of the schema declare keys with.

#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "deck/schema.hpp"

namespace driftback::declaring {

using enum KeyType;
using Words = std::vector<std::string>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double most_particles = 1e15;

inline Key within(double least, double most, Key key) {
    key.least = least;
    key.most = most;
    return key;
}

inline Key positive(Key key) {
    key.open = true;
    return within(0, infinity, std::move(key));
}

inline Key among(Words words, Key key) {
    key.choices = std::move(words);
    return key;
}

inline Key only(Words kinds, Key key) {
    key.kinds = std::move(kinds);
    return key;
}

inline Section section(const std::string& name, std::string help, std::vector<Key> keys,
                       const std::vector<Key>& more = {}) {
    keys.insert(keys.end(), more.begin(), more.end());
    for (Key& key : keys) key.name = name.empty() ? key.name : name + "." + key.name;
    return {name, std::move(help), std::move(keys)};
}

// The words of choices, in the order of their enumerations.
inline const Words schedule_names = {"linear", "scaled_linear", "cosine", "sigmoid"};
inline const Words spacing_names = {"trailing", "leading", "linspace", "quadratic", "karras", "log_snr"};
inline const Words score_names = {"exact", "formula", "grid", "network"};
inline const Words activation_names = {"silu", "relu", "tanh", "softplus"};
inline const Words prediction_names = {"epsilon", "x0", "v", "score"};
inline const Words weighting_names = {"prediction", "variance", "g2"};
inline const Words aggregate_names = {"mean", "sum", "max"};
inline const Words kernel_names = {"rbf", "matern", "periodic"};
inline const Words feature_names = {"plain", "sin_cos", "cos_sin"};

Key holdout_by_key();

Section forward_section();
Section train_section();
Section score_section();
Section encode_section();
Section reverse_section();
Section wgan_section();
Section cnp_section();

}  // namespace driftback::declaring
