#pragma once

#include <cstdint>

namespace driftback {

/// Every use of random numbers. The value is part of the Philox counter: changing one changes results.
enum class Purpose : std::uint8_t {
    forward_start = 0,
    forward_noise = 1,
    reverse_start = 2,
    reverse_noise = 3,
    holdout = 4,
    measure_data = 5,   // draws of the data that the ensemble is compared with
    measure_floor = 6,  // draws that stand in for a perfect ensemble
    directions = 7,
    dither = 8,
    copy_probe = 9,
    start_check = 10,
    forward_scheme = 11,  // what a scheme needs of a step beyond its Brownian increment
    reverse_scheme = 12,
    forward_extremes = 13,  // the maxima between steps
    reverse_extremes = 14,
    absorption = 15,
    noise_probe = 16,  // points at which the structure of the noise is tested
    compared_rows = 17,
    chain_start = 18,  // the noise between a given x₀ and x_T
    encoded_points = 19,
    initial_weights = 20,
    training_data = 21,
    training_noise = 22,
    training_choices = 23,
    assessment_data = 24,
    assessment_noise = 25,
    generated_latents = 26,
    path_starts = 27,
    series_split = 28,
    tasks = 29,
    supremum_search = 30,
    data_sample = 31,
    data_rows = 32,  // which rows of a table the draws of measure_data and measure_floor come from
    floor_rows = 33,
    measure_splits = 34,  // of pooled rows, for a floor
    measure_parts = 35,   // the subsamples of the data and of the ensemble, for an error
    sample_parts = 36,
    posterior_modes = 37,
    gaussian_twin = 38,
    validation_rows = 39,
};

/// Random numbers are a pure function of a stream, an id, a step and a draw. There is no state.
struct Stream {
    std::uint64_t seed = 0;
    Purpose purpose{};
};

/// A uniform number in (0, 1), for use on the host.
double uniform(Stream stream, std::uint64_t id, std::uint32_t draw = 0);

}  // namespace driftback
