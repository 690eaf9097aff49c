#include <vector>

#include "deck/declaring.hpp"
#include "network/mlp.hpp"

namespace driftback::declaring {
namespace {

struct Defaults {
    const char* hidden;
    const char* activation;
    const char* steps;
    const char* batch;
    const char* learning_rate;
};

std::vector<Key> training_keys(const Defaults& usual, const Words& kinds = {}) {
    std::vector<Key> keys = {
        within(1, most_width, {"hidden", numbers, usual.hidden, "The widths of the hidden layers."}),
        among(activation_names, {"activation", choice, usual.activation, "Between the layers."}),
        within(1, 1e9, {"steps", count, usual.steps, "Of the optimiser, AdamW."}),
        within(1, 1 << 20, {"batch", count, usual.batch, "The samples, or tasks, in a step."}),
        positive({"learning_rate", number, usual.learning_rate, "At the start."}),
        among({"cosine", "constant"},
              {"schedule", choice, R"("cosine")", "`cosine` takes the rate down to zero."}),
        within(0, 1e3, {"weight_decay", number, "0.0", "A step shrinks the weights by this times the rate."}),
        within(0, 0.999999,
               {"average", number, "0.999",
                "The decay of the moving average, whose weights are the ones used; 0 for none."}),
        among({"float32", "float64"}, {"precision", choice, R"("float32")", "Of the networks."})};
    for (Key& key : keys) key.kinds = kinds;
    return keys;
}

Key validation_key() {
    return within(0, 0.9,
                  {"validation", number, "(0.15, and at most 2000 rows; 0 under 12 rows)",
                   "The share of a table's rows in use that is kept back to choose the weights. With 0 the "
                   "last weights are used."});
}

}  // namespace

Key holdout_by_key() {
    return among({"content", "position"},
                 {"holdout_by", choice, "(content, or as for a saved model)",
                  "By content, the choice does not depend on the order of the table."});
}

Section train_section() {
    return section(
        "train", "A stage: [learns the score](learning.md).",
        training_keys({"[64, 64, 64]", R"("silu")", "20000", "1024", "1e-2"}),
        {validation_key(),
         among(prediction_names,
               {"predict", choice, "(v; score when learning from paths)", "What the network gives."}),
         among(weighting_names, {"weighting", choice, R"("prediction")", "How times count in the loss."}),
         positive({"t_min", number,
                   "(T/1000; less if the noise of a typed or linear SDE blurs the data sooner)",
                   "The least time that is trained on. Below it the score stays as it is there."}),
         {"time_input", formulas, "(log(sigma/m)/4 for a preset, else 2*sqrt(t/T) - 1)",
          "How the network takes time."},
         among(feature_names,
               {"time_features", choice, R"("sin_cos")", "Each input as it is, or its sines and cosines."}),
         {"frequencies", numbers, "(1, 2, 4, 8)", "Of those."},
         within(0, 1e9,
                {"ascent_steps", count, "0",
                 "So many of the first steps raise the loss, to make a bad score for `[bound]`."}),
         within(0, 1e9,
                {"audit_steps", numbers, "",
                 "`[bound]` also audits the network as it was after each of these."})});
}

Section score_section() {
    const Words network = {"network"};
    return section(
        "score", "The score that `[reverse]` and `[encode]` use. It may be left out.",
        {among(score_names, {"kind", choice, "(network with `[train]` or a `path`, else exact)",
                             "∇log pₜ in closed form, for a preset or a linear SDE; typed; from "
                             "`[fokker_planck]`; or learned."}),
         only({"formula"}, {"formula", formulas, "required", "One for each component, in the SDE's units."}),
         only(network, {"path", path, "(the network of `[train]`)",
                        "A safetensors file. The next keys are for [a foreign "
                        "one](learning.md#a-network-from-pytorch)."}),
         only(network, among(prediction_names, {"predict", choice, "", "What the network gives."})),
         only(network, among(activation_names, {"activation", choice, "", "Between its layers."})),
         only(network,
              {"time_input", formulas, "",
               "How it takes time: `t`, `level`, `log_sigma`, or formulas in those, `sigma`, `m` and `T`."}),
         only(network, among(feature_names, {"time_features", choice, "(plain)",
                                             "Each input as it is, or its sines and cosines."})),
         only(network, {"frequencies", numbers, "(10000^(−k/n), as many as fit)", "Of those."}),
         only(network, among({"last", "first"},
                             {"time_position", choice, "(last)", "Where the time stands among the inputs."})),
         only(network, {"input_scale", formula, "(1)", "A factor on x, in the same names."}),
         only(network,
              {"check", flag, "true", "Refuses a file that denoises worse than predicting nothing."}),
         {"error", formulas, "0.0",
          "Added to the score, in the SDE's units: one number, or a formula for each component."}});
}

Section wgan_section() {
    return section(
        "wgan",
        "A stage: trains [a WGAN](learning.md#the-wgan) on the data, and fills an ensemble from it. It needs "
        "no `[sde]`.",
        training_keys({"[128, 128, 128]", R"("relu")", "10000", "256", "5e-4"}),
        {{"path", path, "",
          "A saved generator, which is used as it is. The keys of training then do nothing."},
         validation_key(),
         within(1, 1000, {"critic_steps", count, "5", "For each step of the generator."}),
         positive({"penalty", number, "0.1", "The weight of the gradient penalty."}),
         within(1, most_width,
                {"latent", count, "(8, or the dimension if that is more)",
                 "The normals that the generator takes."}),
         within(0, 10000, {"snapshots", count, "1", "Files, evenly spaced over the steps of training."})});
}

Section cnp_section() {
    const Words gp = {"gp"};
    const Words file = {"file"};
    const Words any = {"gp", "paths", "file"};
    return section(
        "cnp",
        "A stage: trains, scores and applies [a conditional neural process](neural-processes.md). Only "
        "`paths` needs other sections.",
        {among({"gp", "paths", "file", "none"},
               {"tasks", choice, "(gp; none with a `path`)", "What it is trained and scored on."}),
         {"path", path, "", "A saved model, which is used with no training."},
         {"context", path, "", "A table of observations to predict from."},
         {"targets", path, "", "A table of the x to predict at."},
         {"decimal_comma", flag, "false", "As for `[data]`, for all of its tables."},
         only(any,
              among(aggregate_names, {"aggregate", choice, R"("mean")", "How the context is summarised."})),
         only(any, within(1, 2000,
                          {"context_points", numbers, "(3 to 46 for gp, else 1 to 30)",
                           "The fewest and the most in a task, or one number."})),
         only(any, within(2, 2048,
                          {"points", count, "(49, or 3 more than the largest context)",
                           "The most in a task, with its targets."})),
         only(any, within(1e-3, 0.9,
                          {"least_std", number, "(0.1 for gp, else 0.02)",
                           "The narrowest band, as a share of the spread of y."})),
         only(any, within(16, 1e7, {"test_tasks", count, "16384", "How many it is scored on."})),
         only(gp, among(kernel_names, {"kernel", choice, R"("rbf")", "The Matérn kernel is of order 5/2."})),
         only(gp, positive({"length_scale", numbers, "[0.1, 0.6]",
                            "A range that each task draws from, or one number."})),
         only(gp, positive({"output_scale", numbers, "[0.1, 1.0]", "Likewise."})),
         only(gp, positive({"period", numbers, "(0.1 to 0.5)", "Likewise, for the periodic kernel."})),
         only(gp, {"x_range", numbers, "[-2.0, 2.0]", "Of each component of x."}),
         only(gp, within(1, 64, {"x_dimension", count, "1", "The components of x."})),
         only(gp, within(1, 64, {"y_dimension", count, "1", "Those of y, which are independent."})),
         only(gp, within(0, infinity,
                         {"noise", number, "0.02", "The standard deviation of the noise on each y."})),
         only({"paths"}, within(0, infinity, {"noise", number, "0.0", "The same, in the data's units."})),
         only({"paths"}, {"y", texts, "(all)", "The components that are observed."}),
         only(file, {"file", path, "required", "A table with a row for each point."}),
         only(file, {"series", text, "required", "The column that names each row's series."}),
         only({"gp", "paths", "none"},
              {"series", text, "(that of a saved model)", "The same, in `context` and `targets`."}),
         only(file, {"x", texts, "required", "The columns of x, which hold numbers or dates."}),
         only(file, {"y", texts, "required", "The columns of y."}),
         only(file, within(0.01, 0.9,
                           {"holdout", number, "0.2", "The share of the series that is kept for scoring."})),
         only(file, within(0, 0x1p63, {"holdout_seed", count, "(the `seed`)", "Chooses those series."})),
         only(file, holdout_by_key())},
        training_keys({"[128, 128, 128, 128]", R"("relu")",
                       "(100000 for gp, 30000 for paths, 5000 for a file)", "16", "1e-3"},
                      any));
}

}  // namespace driftback::declaring
