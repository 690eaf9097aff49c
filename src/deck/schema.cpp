#include "deck/schema.hpp"

#include <utility>

#include "io/table.hpp"

namespace driftback {
namespace {

using enum KeyType;
using Words = std::vector<std::string>;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double most_particles = 1e15;

Key within(double least, double most, Key key) {
    key.least = least;
    key.most = most;
    return key;
}

Key positive(Key key) {
    key.open = true;
    return within(0, infinity, std::move(key));
}

Key among(Words words, Key key) {
    key.choices = std::move(words);
    return key;
}

Key only(Words kinds, Key key) {
    key.kinds = std::move(kinds);
    return key;
}

Section section(const std::string& name, std::string help, std::vector<Key> keys,
                const std::vector<Key>& more = {}) {
    keys.insert(keys.end(), more.begin(), more.end());
    for (Key& key : keys) key.name = name.empty() ? key.name : name + "." + key.name;
    return {name, std::move(help), std::move(keys)};
}

std::vector<Key> law_keys() {
    return {
        among({"gaussian", "mixture", "point", "file"},
              {"kind", choice, "required", "What describes the law."}),
        only({"gaussian", "point"},
             within(1, max_dimension,
                    {"dimension", count, "", "Repeats a single number in `mean` or `at` this often."})),
        only({"gaussian"}, {"mean", numbers, "required", "A number for each component."}),
        only({"point"}, {"at", numbers, "required", "A number for each component."}),
        only({"mixture"},
             {"means", numbers, "required", "A row for each mode; on a line, a number for each."}),
        only({"mixture"},
             within(0, infinity, {"weights", numbers, "(equal)", "One for each mode. They are normalised."})),
        only({"gaussian"},
             within(0, infinity, {"std", numbers, "", "One number, or one for each component."})),
        only({"mixture"},
             within(0, infinity,
                    {"std", numbers, "", "One number, one for each mode, or a row for each mode."})),
        only({"gaussian"}, {"covariance", numbers, "", "In place of `std`: a positive semidefinite matrix."}),
        only({"mixture"}, {"covariances", numbers, "", "In place of `std`: such a matrix for each mode."}),
        only({"file"}, {"path", path, "required",
                        "CSV, TSV, `.npy`, a snapshot or a checkpoint; relative to the deck."}),
        only({"file"},
             {"columns", texts, "(every column of numbers)", "The columns that are the components."}),
        only({"file"}, {"weights", text, "", "A column with each row's weight."}),
        only({"file"},
             {"decimal_comma", flag, "false", "Reads `1,234` as 1.234 where the file leaves it in doubt."}),
        only({"file"},
             within(
                 0, 1e6,
                 {"bandwidth", number, "0.0",
                  "Smooths each row into a Gaussian with this share of each column's standard deviation."})),
    };
}

std::vector<Key> stepping_keys() {
    return {
        within(1, 1e7, {"steps", count, "1000", "Steps of equal length."}),
        among({"euler"}, {"method", choice, R"("euler")", "The scheme: Euler–Maruyama."}),
        within(
            0, 10000,
            {"snapshots", count, "1",
             "Files, evenly spaced. The last is at the stage's end; from 2 up the first is at its start."}),
    };
}

std::vector<Section> declare() {
    return {
        section("", "Keys above the first section.",
                {within(0, 0x1p63, {"seed", count, "1", "Every random number follows from it."}),
                 within(1, most_particles, {"particles", count, "100000", "The size of each ensemble."}),
                 among({"float64", "float32"},
                       {"precision", choice, R"("float64")", "Of positions and steps."})}),
        section(
            "data", "The data p₀. Required.", law_keys(),
            {only(
                 {"file"},
                 {"standardize", flag, "true",
                  "Runs the SDE on columns scaled to mean 0 and variance 1. Output is in the file's units."}),
             only({"file"},
                  within(0, 0.99,
                         {"holdout", number, "0.0", "The share of rows kept back for `[measure]`."}))}),
        section("sde", "The forward SDE. Required.",
                {among({"vp", "subvp", "ve"},
                       {"kind", choice, "required", "Variance preserving, sub-VP or variance exploding."}),
                 positive({"t_end", number, "1.0", "The end time T."}),
                 only({"vp", "subvp"}, within(0, infinity, {"beta_min", number, "0.1", "β at time 0."})),
                 only({"vp", "subvp"}, positive({"beta_max", number, "20.0", "β at time T."})),
                 only({"ve"}, positive({"sigma_min", number, "0.01", "σ at time 0."})),
                 only({"ve"}, positive({"sigma_max", number, "50.0", "σ at time T."}))}),
        section("forward", "A stage: takes draws of the data from time 0 to T.", stepping_keys()),
        section("score", "The score that `[reverse]` uses. It may be left out.",
                {among({"exact"}, {"kind", choice, R"("exact")", "∇log pₜ in closed form."}),
                 {"error", numbers, "0.0",
                  "Added to the score, in the SDE's units: one number, or one for each component."}}),
        section("reverse", "A stage: takes an ensemble from time T back to 0.",
                {among({"sde"}, {"sampler", choice, R"("sde")", "The reverse-time SDE."}),
                 within(0, 100,
                        {"eta", number, "1.0",
                         "Scales the noise. With the exact score every value has the marginals pₜ."}),
                 among({"prior", "exact", "forward"},
                       {"start", choice, R"("prior")",
                        "The prior, fresh draws of p at T, or the forward stage's particles."})},
                stepping_keys()),
        section(
            "reverse.prior",
            "Replaces the SDE's own prior. A file is in the data's units; the other kinds are in the SDE's, "
            "which differ if the data are standardised.",
            law_keys()),
        section("measure", "A stage: compares the ensemble that `[reverse]` made with the data.",
                {among({"w2", "w1", "sliced_w2", "gelbrich", "kl"},
                       {"metrics", choices, R"(["w2", "sliced_w2", "gelbrich", "kl"])", "What to measure."}),
                 within(2, most_particles,
                        {"points", count, "(up to 2048; on a line, all)",
                         "The particles in each transport problem; at most 262144 above one dimension."}),
                 within(2, 1000,
                        {"repeats", count, "8", "Independent samples behind each error bar and each floor."}),
                 {"standardize", flag, "false",
                  "Measures distances in standard deviations of the data's columns."}}),
        section("output", "What snapshots hold.",
                {within(1, most_particles,
                        {"particles", count, "(all)",
                         "Only the first so many. Statistics still use every particle."})}),
        section("checkpoint", "When the state is saved for `--resume`.",
                {within(0, infinity,
                        {"every", number, "600.0", "Seconds of wall-clock time; 0 for only on request."}),
                 within(1, 1000, {"keep", count, "2", "How many to keep while the run lasts."}),
                 {"keep_last", flag, "false",
                  "Leaves a checkpoint of the final state when the run has finished."}}),
    };
}

}  // namespace

const std::vector<Section>& schema() {
    static const std::vector<Section> sections = declare();
    return sections;
}

}  // namespace driftback
