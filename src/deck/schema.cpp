#include "deck/schema.hpp"

#include <utility>

#include "deck/declaring.hpp"
#include "grid/grid.hpp"
#include "io/table.hpp"
#include "metrics/table.hpp"
#include "step_control/step_search.hpp"

namespace driftback {
namespace {

using namespace declaring;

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
                        "Text, `.npy`, HDF5, a snapshot or a checkpoint; relative to the deck."}),
        only({"file"}, {"columns", texts, "(every column of numbers)",
                        "The columns that are the components. [Tables](tables.md) says which are left out."}),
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

std::vector<Key> sde_keys() {
    return {
        among({"vp", "subvp", "ve", "ddpm", "linear", "formula"},
              {"kind", choice, "required",
               "A preset (variance preserving, sub-VP, variance exploding, or a chain of levels), dX = (A X "
               "+ b) dt + B dW, or "
               "typed formulas."}),
        positive({"t_end", number, "1.0", "The end time T."}),
        only({"vp", "subvp"}, within(0, infinity, {"beta_min", number, "0.1", "β at time 0."})),
        only({"vp", "subvp"}, positive({"beta_max", number, "20.0", "β at time T."})),
        only({"ve"}, positive({"sigma_min", number, "0.01", "σ at time 0."})),
        only({"ve"}, positive({"sigma_max", number, "50.0", "σ at time T."})),
        only({"ddpm"},
             within(1, 1e6, {"levels", count, "(1000, or as many as `betas`)", "The noise levels."})),
        only({"ddpm"},
             among(schedule_names, {"schedule", choice, "(linear)", "How β goes from level to level."})),
        only({"ddpm"}, positive({"beta_start", number, "(1e-4)", "β of the first level. Not for `cosine`."})),
        only({"ddpm"}, positive({"beta_end", number, "(0.02)", "β of the last."})),
        only({"ddpm"}, positive({"betas", numbers, "", "In place of a schedule: β of each level, below 1."})),
        only({"linear"}, {"A", numbers, "required",
                          "A d × d matrix; or its diagonal; or one number, times the identity."}),
        only({"linear"}, {"B", numbers, "required",
                          "A d × m matrix, for m Brownian motions; or a diagonal; or one number."}),
        only({"linear"}, {"b", numbers, "0.0", "One number, or one for each component."}),
        {"variables", texts, "(x, y, z, or x1, x2, …)", "The components' names in formulas."},
        {"parameters", named_formulas, "", "Numbers, or formulas that other formulas use by name."},
        only({"formula"}, {"drift", formulas, "required", "f: one for each component."}),
        only(
            {"formula"},
            {"diffusion", formulas, "required",
             "G: d rows of m, for m Brownian motions; or its diagonal; or one formula, times the identity."}),
        only({"formula"},
             among({"ito", "stratonovich"}, {"convention", choice, R"("ito")", "How the noise is read."})),
        only({"formula"},
             {"nonnegative", texts, "", "Variables that formulas and outputs see as max(v, 0)."}),
    };
}

std::vector<Key> grid_keys() {
    return {
        within(fewest_cells, 1e8,
               {"cells", numbers, "(refined as it goes)",
                "Along every axis, or along each. They need not be equal in size."}),
        {"lower", bounds, "-inf",
         "The box, in the data's units. An infinite side is a wall of `[domain]`, or is chosen to hold the "
         "mass."},
        {"upper", bounds, "inf", "Likewise."},
        within(1, most_steps,
               {"steps", count, "(chosen as it goes)",
                "Steps of equal length. Their error is measured, but not controlled."}),
        within(1e-12, 0.1,
               {"tolerance", number, "(200 over the cube of the cells along an axis)",
                "The relative error of one step."}),
        within(0, 10000, {"snapshots", count, "1", "As for `[forward]`."}),
        {"observables", named_formulas, "", "Averaged over the density."},
        {"steady", flag, "false", "Solves for the stationary density instead."},
        {"backward", formula, "", "φ. Also solves for u(x, t) = E[φ(X_T) given X_t = x]."},
        within(0, 16384,
               {"points", count, "512",
                "Above one dimension, the particles in each W₂ between the forward ensemble and the grid. 0 "
                "turns the comparison off."}),
        {"petsc_options", text, "", "Options for TS, KSP and PC, with no prefix."},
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
            "data", "The data p₀.", law_keys(),
            {only(
                 {"file"},
                 {"standardize", flag, "(true under a preset, or with no SDE)",
                  "Runs the SDE on columns scaled to mean 0 and variance 1. Output is in the file's units."}),
             only(
                 {"file"},
                 within(0, 0.99, {"holdout", number, "0.0", "The share of rows kept back for `[measure]`."})),
             only({"file"},
                  within(0, 0x1p63, {"holdout_seed", count, "(the `seed`)", "Chooses those rows."})),
             only({"file"}, holdout_by_key())}),
        section("sde", "The forward SDE.", sde_keys()),
        section("domain", "Walls, in the data's units.",
                {{"lower", bounds, "-inf",
                  "One number, or one for each component. An infinite one leaves that side open."},
                 {"upper", bounds, "inf", "Likewise."},
                 among({"reflecting", "absorbing", "periodic"},
                       {"boundary", nested_choices, "required",
                        "One for all walls, or for each component one or a pair (lower, upper)."})}),
        forward_section(),
        section("fokker_planck", "A stage: solves for the density on a grid, in up to three dimensions.",
                grid_keys()),
        train_section(),
        score_section(),
        encode_section(),
        reverse_section(),
        section(
            "reverse.prior",
            "Replaces the SDE's own prior. A file is in the data's units; the other kinds are in the SDE's, "
            "which differ if the data are standardised.",
            law_keys()),
        wgan_section(),
        section("measure", "A stage: compares the ensembles of `[reverse]` and `[wgan]` with the data.",
                {among(metric_names(), {"metrics", choices, "(all that apply, but `w1`)",
                                        "[What to measure](measures.md#the-measures)."}),
                 within(2, most_particles,
                        {"points", count, "(up to 2048, or 1024 beside `w2_within_modes`; on a line, all)",
                         "The particles in each transport problem. Above 262144, in two or three dimensions, "
                         "they are lumped into cells and the distance is bracketed."}),
                 within(2, 1000,
                        {"repeats", count, "8",
                         "The transport problems behind W₂ and behind its floor, and the fewest trials "
                         "behind any floor."}),
                 {"standardize", flag, "false",
                  "Measures distances in standard deviations of the data's columns."}}),
        section(
            "bound",
            "A stage: [audits the theorem](bound.md) that the score's error bounds W₂ and KL, for "
            "`[reverse]`.",
            {among({"exact", "grid", "none"}, {"truth", choice, "(exact, else grid, else none)",
                                               "The true score. With none, the denoising loss stands in."}),
             within(256, 1e6, {"samples", count, "8192", "Draws of pₜ at each time."}),
             within(8, 10000, {"times", count, "192", "Intervals of the integrals, denser near 0."}),
             within(2, most_particles,
                    {"points", count, "(up to 2048; on a line, all)",
                     "The particles in each transport problem."}),
             within(2, 1000, {"repeats", count, "8", "As for `[measure]`."})}),
        cnp_section(),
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
