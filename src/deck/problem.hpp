#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/field.hpp"
#include "deck/deck.hpp"
#include "model/mixture.hpp"
#include "model/preset.hpp"
#include "model/units.hpp"

namespace driftback {

struct FileSummary {
    Path path;
    std::vector<std::string> columns;
    std::vector<std::string> left_out;
    Count rows = 0;  // read, whether held out or not
    Count skipped = 0;
    Count held_out = 0;
    double bandwidth = 0;
};

/// A law, in the units of the SDE.
struct Data {
    Mixture law;
    std::optional<Mixture> held_out;
    Units units;
    std::vector<std::string> names;
    std::optional<FileSummary> file;
};

struct Stepping {
    int steps;
    int snapshots;
};

struct ReverseSettings {
    enum class Start { prior, exact, forward };

    Stepping stepping;
    Start start;
    double eta;
    std::vector<double> score_error;
    Mixture prior;
    std::optional<FileSummary> prior_file;
};

struct MeasureSettings {
    std::vector<std::string> metrics;
    Count points;
    int repeats;
    bool standardize;
};

struct CheckpointSettings {
    double every;
    Count keep;
    bool keep_last;
};

/// Everything that a deck says, checked and in plain structs.
struct Problem {
    std::uint64_t seed = 0;
    Count particles = 0;
    Scalar precision{};
    Data data;
    Preset sde;
    std::optional<Stepping> forward;
    std::optional<ReverseSettings> reverse;
    std::optional<MeasureSettings> measure;
    Count output_particles = 0;
    CheckpointSettings checkpoint{};

    int dimension() const { return data.law.dimension(); }
    /// p_T
    Mixture end_law() const { return data.law.noised(sde.m(sde.t_end), sde.v(sde.t_end)); }
};

/// Reads the files that the deck names, and settles in it the defaults that depend on them.
Problem read_problem(Deck& deck);

}  // namespace driftback
