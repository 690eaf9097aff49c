#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/field.hpp"
#include "deck/cnp_settings.hpp"
#include "deck/deck.hpp"
#include "deck/file_summary.hpp"
#include "dynamics/dynamics.hpp"
#include "grid/problem.hpp"
#include "learn/assessment.hpp"
#include "learn/score_matching.hpp"
#include "learn/wgan.hpp"
#include "measure/linear_sde.hpp"
#include "model/time_structure.hpp"
#include "model/timetable.hpp"
#include "model/units.hpp"
#include "step_control/scheme_choice.hpp"

namespace driftback {

/// A law, in the units of the SDE.
struct Data {
    Mixture law;
    std::optional<Mixture> held_out;
    Units units;
    std::vector<std::string> names;
    std::optional<FileSummary> file;
    Holdout holdout = {};
    /// For each row of a table, its mode in `law`, or −1.
    std::vector<Count> places = {};
    /// With a holdout, a mode for each lot of the table, of which so many first ones are held out.
    std::optional<Mixture> lots = {};
    Count held_lots = 0;
    /// The deck has no data, and `law` has only the mean and deviation that a saved model records.
    bool stand_in = false;
};

/// A formula as the deck gave it, for messages about it.
struct Typed {
    std::string place;
    Expr expr;
};

/// The keys that `[forward]` and `[reverse]` share.
struct Stepping {
    std::optional<int> steps;  // or else a pilot chooses them
    std::optional<double> tolerance;
    SchemeChoice scheme;
    TimeStructure time_structure;
    std::vector<int> compensated;  // see Dynamics
    std::optional<Count> pilot;
    int snapshots = 0;
    std::optional<int> records;
    Count paths = 0;
    Observables observables;
    std::vector<Typed> formulas;  // all that its steps evaluate
};

struct GridSettings : GridTask {
    int snapshots = 0;
    Count points = 0;
    std::vector<Typed> formulas;  // the SDE's
};

enum class ScoreKind { exact, formula, grid, network };

/// How a network takes time, as a deck or a file says it.
struct TimeCode {
    std::vector<std::string> inputs;
    std::string features;
    std::vector<double> frequencies;
};

/// The rows in use, split into those to train on and those that choose the weights.
struct Validation {
    Mixture training;
    Mixture rows;
    Count count;
};

struct TrainSettings {
    ScoreTraining learning;
    TimeCode time_code;
    bool from_paths = false;
    std::vector<Count> audit_steps;  // rising
    std::optional<Validation> validation = {};
};

struct WganSettings {
    WganTraining learning;
    int snapshots = 0;
    std::optional<Validation> validation = {};
    std::optional<Generator> saved = {};  // in place of training
};

struct ScoreSettings {
    ScoreKind kind{};
    Exprs formula;
    Exprs error = {};
    std::vector<Typed> formulas = {};
    // Of a network from a file.
    std::shared_ptr<const ScoreNetwork> network = {};
    std::optional<Assessment> assessment = {};
};

struct EncodeSettings {
    std::optional<Points> given;  // or else draws
    std::optional<FileSummary> file;
    Count points = 0;
    std::vector<double> times;  // rising
    Method method{};
    int probes = 0;
    std::optional<Mixture> end;
    bool ends_in_prior = false;
};

struct ReverseSettings {
    enum class Start { prior, exact, forward, encoded, data };

    std::string sampler;
    Stepping stepping;
    Timetable timetable;
    Start start{};
    double eta = 0;
    std::optional<Chain> chain;  // with no score yet
};

struct MeasureSettings {
    std::vector<std::string> metrics;
    Count points;
    int repeats;
    bool standardize;
};

struct BoundSettings {
    enum class Truth { exact, grid, none };

    std::string why_not;  // if the theorem does not apply
    Truth truth{};
    Count samples = 0;
    int times = 0;
    Count points = 0;
    int repeats = 0;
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
    std::vector<std::string> variables;  // the components' names in formulas
    Sde sde;
    std::vector<std::string> sde_settings;  // its lines in the resolved deck
    std::optional<LinearSde> linear;
    Domain domain;
    std::optional<Stepping> forward;
    std::optional<GridSettings> grid;
    std::optional<TrainSettings> train;
    std::optional<ScoreSettings> score;
    std::optional<Mixture> prior;
    std::optional<FileSummary> prior_file;
    std::optional<EncodeSettings> encode;
    std::optional<ReverseSettings> reverse;
    std::optional<WganSettings> wgan;
    std::optional<MeasureSettings> measure;
    std::optional<BoundSettings> bound;
    std::optional<CnpSettings> cnp;
    Count output_particles = 0;
    CheckpointSettings checkpoint{};

    int dimension() const { return data.law.dimension(); }
    bool has_data() const { return data.law.modes() > 0; }
    bool uses_grid_score() const {
        return (score && score->kind == ScoreKind::grid) ||
               (bound && bound->why_not.empty() && bound->truth == BoundSettings::Truth::grid);
    }
    /// How many draws of the data are written beside the snapshots that imitate it.
    Count data_sample() const {
        const bool imitated = (reverse && reverse->stepping.snapshots > 0) || (wgan && wgan->snapshots > 0);
        return imitated && !data.stand_in
                   ? std::min({particles, output_particles, Count{1} << 17, (Count{1} << 22) / dimension()})
                   : 0;
    }
    /// Whether the score cannot be used at time 0.
    bool singular_score() const {
        return !data.law.has_density() || (score->network != nullptr && score->network->input_scale);
    }
    /// The forward SDE from the data, with the forward stage's scheme and at least its steps. `start`
    /// replaces the data.
    Process process(const Mixture* start = nullptr) const;
    Confinement confinement() const { return {domain, sde.nonnegative}; }
    bool standardised() const { return data.units.scale != Units::identity(dimension()).scale; }
    /// How long the noise takes to double the variance within the data's modes, in the quickest component. A
    /// preset is made for data of unit size, and counts as infinitely slow.
    double blurring_time() const;
    /// T, unless the spacing starts below it.
    double first_reverse_time() const;
    /// p_t, if it has a closed form. It points into this problem.
    std::optional<ExactLaw> exact_law() const;
};

/// None if the deck only predicts.
std::unique_ptr<TaskSource> task_source(const CnpSettings& settings, const Problem& problem);

/// Reads the files that the deck names, and settles in it the defaults that depend on them.
Problem read_problem(Deck& deck);

/// Only the data, with their names and their walls.
Problem read_law(Deck& deck);

}  // namespace driftback
